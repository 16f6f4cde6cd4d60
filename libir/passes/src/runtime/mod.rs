//! Print, pipes and cooperative matrices, in terms of what every target has.

//! Why Dawn refuses a pipeline, from its message.

/// Words of Dawn's message, and the cause, which no translation could mend.
const REASONS: [(&str, &str); 3] = [
    ("exceeds the maximum", PAST_A_LIMIT),
    ("is larger than the maximum allowed", PAST_A_LIMIT),
    (
        "doesn't have a corresponding vertex output",
        "the fragment stage reads what the vertex stage never writes, as where a stage that WebGPU lacks stands between",
    ),
];

const PAST_A_LIMIT: &str = "the source asks for more than the limits of any adapter here";

/// `None` if Kiln may be at fault.
pub fn of(complaint: &str) -> Option<&'static str> {
    REASONS.iter().find(|(words, _)| complaint.contains(words)).map(|&(_, reason)| reason)
}

/// The message without the calls that led to it.
pub fn gist(complaint: &str) -> &str {
    complaint.split(" - While ").next().unwrap_or(complaint)
}

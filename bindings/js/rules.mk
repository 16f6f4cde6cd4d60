# The npm package and the playground.

#version 450
// Part of three_languages.nzsl.

struct Interval {
    uint start;
    uint count;
};

uint span_end(Interval span) {
    return span.start + span.count;
}

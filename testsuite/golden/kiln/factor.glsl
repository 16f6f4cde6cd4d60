#if DOUBLE
const uint Factor = 2;
#else
const uint Factor = 1;
#endif

void streams(void) __arm_streaming;

void calls(void) { streams(); }

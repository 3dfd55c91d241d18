#include <arm_sve.h>

void plain(void);

svint32_t calls(svint32_t kept) __arm_streaming_compatible {
  plain();
  return kept;
}

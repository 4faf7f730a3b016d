#include "tests/fuzz/watch_framing.h"

void fuzz(std::string_view input) {
  fuzz_watch(kubefront::kube::WatchEncoding::kCbor, input);
}

// Preloaded into kubefront, this makes each fsync wait for as long as the file $DISK_IS_STALLED
// exists.

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

extern "C" int fsync(int fd) {
  while (access(std::getenv("DISK_IS_STALLED"), F_OK) == 0) usleep(10'000);
  return static_cast<int>(syscall(SYS_fsync, fd));
}

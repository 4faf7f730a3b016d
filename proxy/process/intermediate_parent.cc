#include "proxy/process/intermediate_parent.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <system_error>
#include <thread>

#include "files/error.h"

namespace kubefront::process {
namespace {

[[noreturn]] void exit_with(pid_t child) {
  constexpr int kSignalled = 128;  // as a shell reports it
  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  ::_exit(WIFSIGNALED(status) ? kSignalled + WTERMSIG(status) : WEXITSTATUS(status));
}

}  // namespace

IntermediateParent::IntermediateParent() : pid_(::getpid()) {
  const pid_t child = ::fork();
  if (child < 0) throw Error("cannot fork: " + std::generic_category().message(errno));
  if (child > 0) exit_with(child);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != pid_) ::_exit(1);  // it was killed a moment too early for that
}

void IntermediateParent::end() const {
  ::prctl(PR_SET_PDEATHSIG, 0);
  ::kill(pid_, SIGKILL);
  while (::getppid() == pid_) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

}  // namespace kubefront::process

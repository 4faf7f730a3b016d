#pragma once

#include <sys/types.h>

namespace kubefront::process {

// systemd notices the death only of its own children, and a process becomes its child only when
// the parent exits. The old process of an upgrade may live for minutes, so the new one puts a
// short-lived parent between them.
class IntermediateParent {
 public:
  // Forks, and returns only in the child; call before any thread starts. Until end(), the two act
  // as one: the parent exits with the child's status, and killing it kills the child. Throws Error.
  IntermediateParent();

  // Returns once this process has been adopted. Call on the thread that constructed it.
  void end() const;

 private:
  pid_t pid_;
};

}  // namespace kubefront::process

#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "proxy/base/descriptor.h"
#include "proxy/process/intermediate_parent.h"

// Binary upgrade: a new process, started from our own path and arguments, takes our sockets.
namespace kubefront::process {

// The old process's side.
class ChildProcess {
 public:
  // `note` reaches the new process unchanged. Throws Error.
  ChildProcess(const std::vector<int>& listening_sockets, const std::string& note);
  // Kills and reaps a new process that has not reported ready.
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  // Once it is ready, this is the process that serves, which may not be the one that was started.
  pid_t pid() const;
  // Becomes readable when the new process is ready or has died.
  int channel() const;
  // Call once that descriptor is readable.
  bool became_ready();
  // Once became_ready has said no: how the new process ended, such as "exited with status 1",
  // with what it gave to report_failure().
  const std::string& failure() const;

 private:
  void kill_and_reap();

  pid_t pid_ = 0;
  Descriptor channel_;
  Descriptor note_file_;
  bool ready_ = false;
  std::string failure_;  // empty until the process is reaped
};

// The new process's side; empty in a process that was started any other way.
class ParentProcess {
 public:
  // Call once, before any thread starts. Also records the path that a ChildProcess will run.
  ParentProcess();

  bool is_upgrade() const;
  std::vector<Descriptor> take_sockets();
  const std::string& note() const;
  void report_ready();
  // Call before exiting, if this process could not start.
  void report_failure(const std::string& cause) const;

 private:
  bool is_upgrade_ = false;
  bool reported_ = false;
  std::optional<IntermediateParent> intermediate_;
  std::vector<Descriptor> sockets_;
  std::string note_;
  Descriptor note_file_;
};

}  // namespace kubefront::process

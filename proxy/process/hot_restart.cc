#include "proxy/process/hot_restart.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include <tuple>
#include "files/error.h"
#include "proxy/process/host.h"
#include "proxy/process/launch.h"

namespace kubefront::process {
namespace {

// These join two different versions of the program, so they must never change.
constexpr const char* kSocketCountVariable = "KUBEFRONT_INHERITED_SOCKETS";
constexpr int kChannelDescriptor = kFirstPassedDescriptor;
constexpr int kNoteDescriptor = kFirstPassedDescriptor + 1;
constexpr int kFirstSocketDescriptor = kFirstPassedDescriptor + 2;
constexpr char kReady = 'R';
// A new process that fails puts this and the cause in place of the note.
constexpr std::string_view kFailureMark = "failed: ";

// Behind an intermediate parent, the pid is not the one that was started.
struct [[gnu::packed]] ReadyMessage {
  char mark = 0;
  pid_t pid = 0;
};

const Command& original_command() {
  static const Command command = own_command();
  return command;
}

[[noreturn]] void throw_errno() {
  throw Error("cannot prepare the upgrade: " + std::generic_category().message(errno));
}

Descriptor file_holding(const std::string& text) {
  Descriptor file(::memfd_create("note", MFD_CLOEXEC));
  if (!file || ::pwrite(file.get(), text.data(), text.size(), 0) != std::ssize(text)) throw_errno();
  return file;
}

std::string read_all(const Descriptor& file) {
  std::string text;
  std::array<char, 4096> piece{};
  for (ssize_t size = 0; (size = ::read(file.get(), piece.data(), piece.size())) > 0;) {
    text.append(piece.data(), static_cast<size_t>(size));
  }
  return text;
}

int socket_option(int descriptor, int option) {
  int value = 0;
  socklen_t size = sizeof value;
  return ::getsockopt(descriptor, SOL_SOCKET, option, &value, &size) == 0 ? value : 0;
}

}  // namespace

ChildProcess::ChildProcess(const std::vector<int>& listening_sockets, const std::string& note) {
  if (::getpid() == 1) {
    throw Error("a container ends with its first process, so replace the container instead");
  }
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno();
  channel_ = Descriptor(ends[0]);
  const Descriptor far_end(ends[1]);
  note_file_ = file_holding(note);

  std::vector<int> passed = listening_sockets;
  passed.insert(passed.begin(), {far_end.get(), note_file_.get()});
  pid_ = launch(original_command(),
                fmt::format("{}={}", kSocketCountVariable, listening_sockets.size()), passed);
}

ChildProcess::~ChildProcess() {
  if (!ready_) kill_and_reap();
}

pid_t ChildProcess::pid() const {
  return pid_;
}

int ChildProcess::channel() const {
  return channel_.get();
}

bool ChildProcess::became_ready() {
  ReadyMessage answer{.pid = pid_};
  ready_ =
      ::recv(channel_.get(), &answer, sizeof answer, MSG_DONTWAIT) > 0 && answer.mark == kReady;
  if (!ready_ || answer.pid != pid_) kill_and_reap();
  pid_ = answer.pid;
  return ready_;
}

const std::string& ChildProcess::failure() const {
  return failure_;
}

void ChildProcess::kill_and_reap() {
  if (!failure_.empty()) return;
  ::kill(pid_, SIGKILL);
  int status = 0;
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  failure_ = WIFSIGNALED(status) ? fmt::format("was ended by signal {}", WTERMSIG(status))
                                 : fmt::format("exited with status {}", WEXITSTATUS(status));
  ::lseek(note_file_.get(), 0, SEEK_SET);
  if (const std::string last_words = read_all(note_file_); last_words.starts_with(kFailureMark))
    failure_ += ": " + last_words.substr(kFailureMark.size());
}

ParentProcess::ParentProcess() {
  original_command();
  const char* const variable = std::getenv(kSocketCountVariable);
  if (variable == nullptr) return;
  const auto count = std::strtol(variable, nullptr, 10);
  ::unsetenv(kSocketCountVariable);
  if (socket_option(kChannelDescriptor, SO_TYPE) != SOCK_SEQPACKET) return;

  is_upgrade_ = true;
  if (is_under_systemd()) intermediate_.emplace();
  ::fcntl(kChannelDescriptor, F_SETFD, FD_CLOEXEC);
  ::fcntl(kNoteDescriptor, F_SETFD, FD_CLOEXEC);
  note_file_ = Descriptor(kNoteDescriptor);
  note_ = read_all(note_file_);
  for (int socket = kFirstSocketDescriptor; socket - kFirstSocketDescriptor < count; ++socket) {
    if (::fcntl(socket, F_SETFD, FD_CLOEXEC) != 0) break;
    sockets_.emplace_back(socket);
  }
}

bool ParentProcess::is_upgrade() const {
  return is_upgrade_;
}

std::vector<Descriptor> ParentProcess::take_sockets() {
  return std::exchange(sockets_, {});
}

const std::string& ParentProcess::note() const {
  return note_;
}

void ParentProcess::report_failure(const std::string& cause) const {
  const std::string text = std::string(kFailureMark) + cause;
  if (note_file_ && ::ftruncate(note_file_.get(), 0) == 0)
    std::ignore = ::pwrite(note_file_.get(), text.data(), text.size(), 0);
}

void ParentProcess::report_ready() {
  if (!is_upgrade_ || std::exchange(reported_, true)) return;
  // Only this or our exit closes the channel. If a destructor did, the old process would kill us
  // before we had said why we cannot start.
  const Descriptor channel(kChannelDescriptor);
  note_file_.close();
  if (intermediate_) intermediate_->end();
  notify_systemd(fmt::format("MAINPID={}", ::getpid()));  // before the old process can exit
  const ReadyMessage ready{kReady, ::getpid()};
  ::send(channel.get(), &ready, sizeof ready, MSG_NOSIGNAL);
}

}  // namespace kubefront::process

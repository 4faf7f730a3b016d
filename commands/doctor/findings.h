#pragma once

#include <string>
#include <vector>

namespace kubefront::doctor {

enum class Verdict { kOk, kNotChecked, kWarning, kError };

struct Finding {
  Verdict verdict;
  std::string check;    // a stable name for scripts, such as "front_proxy"
  std::string subject;  // a backend, a file or an object
  std::string message;
  std::string fix;  // empty if all is well
};

using Findings = std::vector<Finding>;

// Adds the findings about one subject.
class Reporter {
 public:
  Reporter(Findings& findings, std::string subject)
      : findings_(findings), subject_(std::move(subject)) {}

  void ok(std::string check, const std::string& message) const;
  void not_checked(std::string check, const std::string& reason, std::string fix) const;
  void warn(std::string check, const std::string& message, std::string fix) const;
  void fail(std::string check, const std::string& message, std::string fix) const;

 private:
  Findings& findings_;
  std::string subject_;
};

// Only errors count.
bool is_healthy(const Findings& findings);

std::string to_text(const Findings& findings);
std::string to_json(const Findings& findings);

}  // namespace kubefront::doctor

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "files/error.h"
#include "files/values.h"

// Commands described as plain data. Only parser.cc sees CLI11, which is slow to compile.
namespace kubefront::cli {

inline constexpr int kExitSuccess = 0;
inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;

// A mistake in the command line itself. Any other exception ends the command with kExitFailure.
class UsageError : public Error {
 public:
  using Error::Error;
};

struct Option {
  std::string name;        // "--config"; without dashes, a positional argument
  std::string value_name;  // "FILE"; empty for a switch
  std::string help;
  std::string short_name;  // "-o"
  bool required = false;
  bool repeatable = false;
  std::vector<std::string> choices;  // in lower case; any case is accepted
};

// What the user typed, by Option::name.
class Arguments {
 public:
  using Values = std::map<std::string, std::vector<std::string>>;

  explicit Arguments(Values values) : values_(std::move(values)) {}

  bool has(const std::string& name) const { return !values(name).empty(); }
  bool declares(const std::string& name) const { return values_.contains(name); }
  // For code that several commands share, not all of which declare the option.
  bool is_given(const std::string& name) const { return declares(name) && has(name); }
  // A copy, in which the option has this one value.
  Arguments with(const std::string& name, const std::string& value) const;
  std::string value(const std::string& name, const std::string& fallback = "") const;

  // Throws std::out_of_range for a name that the command did not declare.
  const std::vector<std::string>& values(const std::string& name) const { return values_.at(name); }

  // Applies `parser` to the value, if there is one. Its Error gains the option's name.
  template <class Parser>
  auto parse(const std::string& name, Parser parser) const
      -> std::optional<decltype(parser(std::string()))> {
    if (!has(name)) return std::nullopt;
    return parse_value(name, value(name), parser);
  }

  // The same, for each value of a repeatable option.
  template <class Parser>
  auto parse_each(const std::string& name, Parser parser) const {
    std::vector<decltype(parser(std::string()))> parsed;
    for (const std::string& text : values(name)) parsed.push_back(parse_value(name, text, parser));
    return parsed;
  }

  std::optional<files::HostPort> address(const std::string& name) const;

 private:
  template <class Parser>
  static auto parse_value(const std::string& name, const std::string& text, Parser parser) {
    try {
      return parser(text);
    } catch (const Error& error) {
      throw Error(name + ": " + error.what());
    }
  }

  Values values_;
};

struct Command {
  std::string name;         // "run", or "certs issue" inside the group "certs"
  std::string summary;      // one line
  std::string description;  // may be empty; lines of at most 80 columns
  std::vector<std::string> examples;
  std::vector<Option> options;
  std::function<int(const Arguments&)> run;  // returns the exit code; empty for a group
};

std::vector<Option> join_options(std::initializer_list<std::vector<Option>> groups);

// `-o, --output`, whose first format is the default.
Option output_option(std::vector<std::string> formats = {"text", "json"});

// Writes `kubefront: warning: TEXT` to stderr.
void warn(const std::string& text);

}  // namespace kubefront::cli

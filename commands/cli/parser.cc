#include "commands/cli/parser.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>

#include "commands/cli/version_line.h"

namespace kubefront::cli {
namespace {

constexpr size_t kHelpColumn = 32;

// Shows `--name VALUE`, without CLI11's notes on types and validators.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() {
    column_width(kHelpColumn);
    label("SUBCOMMAND", "COMMAND");
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_positional() || option->get_option_text().empty()
               ? ""
               : " " + option->get_option_text();
  }
};

std::string examples_text(const std::vector<std::string>& examples) {
  std::string text = examples.size() == 1 ? "Example:" : "Examples:";
  for (const std::string& example : examples) text += "\n  " + example;
  return text;
}

void add_option(CLI::App& app, const Option& option) {
  const std::string names =
      option.short_name.empty() ? option.name : option.short_name + "," + option.name;
  if (option.value_name.empty()) {
    app.add_flag(names, option.help)->disable_flag_override();
    return;
  }
  const char* note = option.required ? " (required)" : option.repeatable ? " (repeatable)" : "";
  CLI::Option* added = app.add_option(names, CLI::callback_t(), option.help + note);
  added->option_text(option.value_name)->required(option.required);
  if (option.repeatable) {
    added->take_all();
    if (added->get_positional()) added->expected(1, -1)->allow_extra_args();
  }
}

// CLI11 passes an empty value on, and an unset shell variable should not pick a default.
std::vector<std::string> checked_values(const Option& option, std::vector<std::string> values) {
  if (option.value_name.empty()) return values;
  if (values.size() > 1 && !option.repeatable) {
    throw UsageError(option.name + " is given more than once");
  }
  for (std::string& value : values) {
    if (value.empty()) throw UsageError(option.name + " is empty");
    if (option.choices.empty()) continue;
    const std::string choice = CLI::detail::to_lower(value);
    if (std::find(option.choices.begin(), option.choices.end(), choice) == option.choices.end()) {
      throw UsageError(fmt::format("{} cannot be \"{}\"; choose from {}", option.name, value,
                                   CLI::detail::join(option.choices, ", ")));
    }
    value = choice;
  }
  return values;
}

class Parser {
 public:
  explicit Parser(const std::vector<Command>& commands) {
    root_.formatter(std::make_shared<HelpFormatter>());
    root_.set_help_flag("-h,--help", "Show this help");
    root_.set_version_flag("--version", version_line(),
                           "Show the version, and those of the libraries");
    root_.footer(examples_text({"kubefront init --endpoint api.example.com:6443 --out join.yaml",
                                "kubefront join join.yaml", "kubefront status"}));
    root_.require_subcommand(0, 1);
    root_.allow_extras();  // inherited; run() words the complaint
    for (const Command& command : commands) add(command);
  }

  int run(int argc, const char* const* argv) {
    try {
      root_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return root_.exit(request);
    } catch (const CLI::ParseError& error) {
      throw UsageError(error.what());
    }
    const CLI::App* app = selected();
    const Command* command = app == &root_ ? nullptr : commands_.at(app);
    const bool is_group = command == nullptr || !command->run;
    if (const auto extras = root_.remaining(true); !extras.empty()) {
      const char* kind = extras[0].starts_with('-') ? "option" : is_group ? "command" : "argument";
      throw UsageError(fmt::format("unknown {} \"{}\"", kind, extras[0]));
    }
    if (is_group) {
      fmt::print(stderr, "{}", root_.help());
      return kExitUsage;
    }
    Arguments::Values values;
    for (const Option& option : command->options) {
      values[option.name] = checked_values(option, app->get_option(option.name)->results());
    }
    return command->run(Arguments(std::move(values)));
  }

  std::string help_command() const {
    const CLI::App* app = selected();
    return app == &root_ ? "kubefront --help" : "kubefront " + commands_.at(app)->name + " --help";
  }

 private:
  void add(const Command& command) {
    const size_t space = command.name.find(' ');
    const bool nested = space != std::string::npos;
    CLI::App* parent = nested ? root_.get_subcommand(command.name.substr(0, space)) : &root_;
    CLI::App* app =
        parent->add_subcommand(command.name.substr(nested ? space + 1 : 0), command.summary);
    app->group("Commands");
    const std::string gap = command.description.empty() ? "" : "\n\n";
    app->footer(command.description + gap + examples_text(command.examples));
    for (const Option& option : command.options) add_option(*app, option);
    commands_[app] = &command;
  }

  const CLI::App* selected() const {
    const CLI::App* app = &root_;
    while (!app->get_subcommands().empty()) app = app->get_subcommands().front();
    return app;
  }

  CLI::App root_{"The load balancer for the Kubernetes API", "kubefront"};
  std::map<const CLI::App*, const Command*> commands_;
};

// fmt::print would throw if stderr were full or closed, and the exit code must still tell.
void report(std::string_view problem) {
  std::ignore = std::fputs(fmt::format("kubefront: {}\n", problem).c_str(), stderr);
}

}  // namespace

int dispatch(const std::vector<Command>& commands, int argc, const char* const* argv) {
  Parser parser(commands);
  try {
    const int code = parser.run(argc, argv);
    if (std::fflush(stdout) != 0) throw Error("cannot write to standard output");
    return code;
  } catch (const UsageError& error) {
    report(fmt::format("{}\nSee `{}`.", error.what(), parser.help_command()));
    return kExitUsage;
  } catch (const std::exception& error) {
    std::fflush(stdout);
    report(error.what());
    return kExitFailure;
  }
}

}  // namespace kubefront::cli

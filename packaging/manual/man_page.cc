#include <fmt/core.h>

#include "packaging/manual/manual.h"
#include "version.h"

namespace kubefront::manual {
namespace {

// Text that roff prints as it is, so that it can be pasted into a shell.
std::string literal(std::string text) {
  for (const auto& [plain, escaped] :
       {std::pair{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"`", "\\(ga"}, {"\n.", "\n\\&."}}) {
    text = replaced(std::move(text), plain, escaped);
  }
  return "\\&" + text;
}

std::string describe(const cli::Option& option) {
  std::string term;
  if (!option.short_name.empty()) term += fmt::format("\\fB{}\\fR, ", literal(option.short_name));
  if (!is_positional(option)) term += fmt::format("\\fB{}\\fR ", literal(option.name));
  term += fmt::format("\\fI{}\\fR", literal(option.value_name));
  return fmt::format(".TP\n{}\n{}{}{}\n", term, literal(option.help),
                     option.required ? " (required)" : "",
                     option.repeatable ? " (repeatable)" : "");
}

std::string describe(const cli::Command& command) {
  std::string text = fmt::format(".SS kubefront {}\n{}.\n", command.name, literal(command.summary));
  if (!command.description.empty()) {
    text += fmt::format(".PP\n{}\n", replaced(literal(command.description), "\n\n", "\n.PP\n"));
  }
  for (const cli::Option& option : command.options) text += describe(option);
  text += ".PP\n";
  for (const std::string& example : command.examples) {
    text += fmt::format(".EX\n$ {}\n.EE\n", literal(example));
  }
  return text;
}

}  // namespace

std::string man_page(const std::string& page_template, const Commands& commands) {
  std::string sections;
  for (const cli::Command& command : commands) {
    if (command.run) sections += describe(command);
  }
  return replaced(replaced(page_template, "@VERSION@", kVersion), "@COMMANDS@\n", sections);
}

}  // namespace kubefront::manual

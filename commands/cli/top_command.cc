#include <fmt/format.h>

#include "commands/cli/caller_lines.h"
#include "commands/cli/commands.h"
#include "commands/cli/terminal.h"
#include "proxy/admin/list_query.h"
#include "proxy/base/log_format.h"

namespace kubefront::cli {
namespace {

constexpr size_t kPrintedRows = 20;
constexpr size_t kLiveRows = 100;
constexpr size_t kLiveRules = 3;
constexpr Duration kRefreshInterval = 1s;
constexpr std::string_view kNobody = "Nobody has called lately.";

// What holds callers back. At most `rules` of them are shown, those that refuse the most.
std::vector<std::string> containment_lines(const CallerList& list, size_t rules) {
  std::vector<RuleStatus> shown = list.rules;
  if (shown.size() > rules) {
    std::ranges::stable_sort(shown, std::greater(), [](const RuleStatus& rule) {
      return std::pair(rule.refused, rule.matched);
    });
    shown.resize(rules);
  }
  std::vector<std::string> lines = rule_table(shown, list.now);
  if (const CallerList::ListQueue& queue = list.list_queue; queue.running + queue.waiting > 0) {
    lines.push_back(fmt::format("Large lists: {} running, {} waiting, limit {}", queue.running,
                                queue.waiting, queue.limit));
  }
  for (const std::string& line : unanswered_lines(list.instances)) lines.push_back(line);
  if (!lines.empty()) lines.insert(lines.begin(), "");
  return lines;
}

// The live view.
class Top {
 public:
  Top(const AdminClient& admin, CallerList first) : admin_(admin), list_(std::move(first)) {}

  void run() {
    Terminal terminal;
    for (TimePoint due = Clock::now() + kRefreshInterval;;) {
      Terminal::draw(screen(Terminal::height()));
      const char key = terminal.read_key(
          std::chrono::ceil<std::chrono::milliseconds>(std::max(due - Clock::now(), Duration())));
      if (key == 'q' || key == Terminal::kQuit) return;
      if (act_on(key) || Clock::now() >= due) {
        refresh();
        due = Clock::now() + kRefreshInterval;
      }
    }
  }

 private:
  // True if it needs other data.
  bool act_on(char key) {
    if (key == Terminal::kUp || key == 'k')
      select(selected_row() - std::min<size_t>(selected_row(), 1));
    if (key == Terminal::kDown || key == 'j') select(selected_row() + 1);
    if (key == 's') advance(sort_, names_of<admin::Order>());
    if (key == 'g') {
      advance(by_, names_of<observe::Grouping>());
      selected_.reset();
    }
    return key == 's' || key == 'g';
  }

  static void advance(std::string& choice, const std::vector<std::string>& choices) {
    choice = choices[(std::ranges::find(choices, choice) - choices.begin() + 1) % choices.size()];
  }

  // An incident is no time to give up on the first error.
  void refresh() {
    try {
      list_ = admin_.callers(by_, sort_, kLiveRows);
      problem_.clear();
    } catch (const Error& error) {
      problem_ = log::printable(error.what());
    }
  }

  // By its label, so that the selection follows its caller up and down the list.
  void select(size_t row) {
    if (row < list_.callers.size()) selected_ = label_of(list_.callers[row]);
  }
  size_t selected_row() const {
    const auto found = std::ranges::find_if(
        list_.callers, [this](const CallerLabel& caller) { return label_of(caller) == selected_; });
    return found == list_.callers.end() ? 0 : found - list_.callers.begin();
  }

  std::vector<Terminal::Line> screen(size_t height) const {
    const std::vector<std::string> containment = containment_lines(list_, kLiveRules);
    const size_t other_lines =
        9 + containment.size();  // three above the rows, and the details below
    std::vector<Terminal::Line> lines{
        {fmt::format("kubefront top{}  {}  [g]roup: {}  [s]ort: {}  [q]uit",
                     admin_.cluster().empty() ? "" : " of " + log::printable(admin_.cluster()),
                     tls::format_time(list_.now), list_.by, list_.sort)},
        {problem_.empty() ? "" : "STALE: " + problem_, true}};
    if (list_.callers.empty()) {
      lines.push_back({std::string(kNobody)});
      for (const std::string& line : containment) lines.push_back({line});
      return lines;
    }
    const std::vector<std::string> table = caller_table(list_);
    const size_t selected = selected_row();
    const size_t room = std::max(height, other_lines + 1) - other_lines;
    const size_t first = std::max(selected + 1, room) - room;
    lines.push_back({table.front()});
    for (size_t row = first; row < first + room; ++row) {
      lines.push_back({row + 1 < table.size() ? table[row + 1] : "", row == selected});
    }
    for (const std::string& line : containment) lines.push_back({line});
    lines.emplace_back();
    lines.push_back({log::printable(label_of(list_.callers[selected]))});
    for (const std::string& detail : caller_details(list_.callers[selected]))
      lines.push_back({detail});
    return lines;
  }

  const AdminClient& admin_;
  CallerList list_;
  std::string by_ = list_.by;
  std::string sort_ = list_.sort;
  std::optional<std::string> selected_;  // none: the first row
  std::string problem_;
};

void print_callers(const CallerList& list) {
  if (list.callers.empty()) return fmt::print("{}\n", kNobody);
  const std::vector<std::string> table = caller_table(list);
  fmt::print("{}\n", table.front());
  for (size_t row = 0; row < list.callers.size(); ++row) {
    fmt::print("{}\n", table[row + 1]);
    for (const std::string& line : caller_details(list.callers[row])) fmt::print("{}\n", line);
  }
}

int show_top(const Arguments& arguments) {
  if (print_link_if_asked(arguments)) return kExitSuccess;
  const AdminClient admin(arguments);
  const auto callers = [&](size_t limit) {
    return admin.callers(arguments.value("--by", "user"), arguments.value("--sort", "requests"),
                         limit);
  };
  if (arguments.value("--output") == "json") {
    const CallerList list = callers(0);
    warn_of_unanswered(list.instances);
    fmt::print("{}", list.json);
  } else if (Terminal::is_present()) {
    Top(admin, callers(kLiveRows)).run();
  } else {
    const CallerList list = callers(kPrintedRows);
    print_callers(list);
    for (const std::string& line : containment_lines(list, kPrintedRows)) fmt::print("{}\n", line);
  }
  return kExitSuccess;
}

}  // namespace

Command top_command() {
  return {.name = "top",
          .summary = "Show who is calling, busiest first",
          .description =
              "Shows each caller's requests, errors, bytes and time in the apiserver, as rates\n"
              "over the last 5 to 10 s, and what it has open. In a terminal it is live: the\n"
              "arrow keys pick a row, g groups, s sorts and q quits. Elsewhere it prints once.\n"
              "It covers all instances, and works while the API is down.",
          .examples = {"kubefront top", "kubefront top --by address --sort bytes",
                       "kubefront top -o json"},
          .options =
              join_options({{{.name = "--by",
                              .value_name = "KEY",
                              .help = "Group by: user (default), agent, address, resource",
                              .choices = names_of<observe::Grouping>()},
                             {.name = "--sort",
                              .value_name = "KEY",
                              .help = "Sort by: requests (default), bytes, time, watches, errors",
                              .choices = names_of<admin::Order>()},
                             link_option()},
                            Instance::options(),
                            {output_option()}}),
          .run = show_top};
}

}  // namespace kubefront::cli

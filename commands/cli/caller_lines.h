#pragma once

#include "commands/cli/admin_client.h"

// Callers as printable lines.
namespace kubefront::cli {

// What the row stands for: a user, an agent, an address or a resource.
std::string label_of(const CallerLabel& caller);
// A heading, then a line for each caller.
std::vector<std::string> caller_table(const CallerList& list);
// A line for each of its breakdowns.
std::vector<std::string> caller_details(const CallerList::Caller& caller);

}  // namespace kubefront::cli

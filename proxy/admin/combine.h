#pragma once

#include "proxy/admin/json.h"
#include "proxy/peers/questions.h"

// Makes one report of several processes' reports.
namespace kubefront::admin {

bool is_combinable(std::string_view path);

// `own` and each answer are bodies of `target`. The result has the form of `own`, with the others'
// traffic added, and with `instances`. An answer that cannot be read counts as none.
Json combine(std::string_view target, Json own, const peers::Instance& self,
             peers::Answers answers);

// A row for this process, and one for each answer.
Json instances_json(const peers::Instance& self, const peers::Answers& answers);

}  // namespace kubefront::admin

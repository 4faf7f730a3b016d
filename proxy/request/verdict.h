#pragma once

#include <functional>
#include <variant>

#include "proxy/request/local_reply.h"

namespace kubefront::request {

// What a stage does with a request: passes it on, holds it until it resumes it, or answers it.
struct Pass {};
struct Suspend {};
using Verdict = std::variant<Pass, Suspend, LocalReply>;

// Takes the verdict that follows a Suspend, on a later turn.
using Resume = std::function<void(const Verdict&)>;

}  // namespace kubefront::request

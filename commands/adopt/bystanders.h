#pragma once

#include "proxy/client/objects.h"

namespace kubefront::adopt {

// Software that takes the `kubernetes` Service for the list of apiservers, and would be harmed.
struct Bystander {
  std::string subject;
  std::string harm;
  std::string fix;
};

// Throws Error.
std::vector<Bystander> find_bystanders(const client::Objects& api);

}  // namespace kubefront::adopt

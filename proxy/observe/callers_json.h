#pragma once

#include "proxy/observe/list_query.h"
#include "proxy/observe/report.h"

// The JSON bodies that name clients.
namespace kubefront::observe {

std::string callers_json(const Report& report, const ListQuery& query);
std::string client_certificates_json(const Report& report);

}  // namespace kubefront::observe

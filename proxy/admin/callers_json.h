#pragma once

#include "proxy/admin/list_query.h"
#include "proxy/admin/report.h"

// The JSON bodies that name clients.
namespace kubefront::admin {

std::string callers_json(const Report& report, const ListQuery& query);
std::string client_certificates_json(const Report& report);

}  // namespace kubefront::admin

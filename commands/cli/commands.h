#pragma once

#include <vector>

#include "commands/cli/host_instances.h"

namespace kubefront::cli {

// In the order of `kubefront --help`. A group comes before its members.
std::vector<Command> all_commands();

// Each is defined in the file of its name.
Command init_command();
Command join_command();
Command run_command();
Command route_command();
Command check_command();
Command reload_command();
Command doctor_command();
Command adopt_command();
Command status_command();
Command top_command();
Command drain_command();
Command undrain_command();
Command certs_issue_command();
Command certs_renew_command();
Command certs_inspect_command();
Command certs_clients_command();
Command certs_sans_command();
Command certs_accept_command();
Command certs_install_command();

// What `status` shows on a host with several instances.
int show_status_of_all(const Arguments& arguments, const std::vector<HostInstance>& instances);

// These are in certs_sign_command.cc.
Command certs_sign_command();
Command certs_retire_command();

// These are in rule_commands.cc.
Command block_command();
Command throttle_command();
Command unblock_command();
Command unthrottle_command();
Command rules_command();

}  // namespace kubefront::cli

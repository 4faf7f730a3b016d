#pragma once

#include "proxy/router/hello_reader.h"
#include "proxy/router/instance_link.h"
#include "proxy/router/route_table.h"

namespace kubefront::router {

// Takes a new connection to its cluster's instance:
//
//   HelloReader -> RouteTable -> InstanceLink
//
// When it holds too many, the longest of those queues gives up its oldest. So neither silent
// clients nor a stuck instance can take the room of the others.
class Dispatcher {
 public:
  explicit Dispatcher(net::Loop& loop);

  void add(Descriptor socket);
  void use(RouteTable table);
  // Call a few times a second.
  void drop_overdue();
  void note_out_of_descriptors() { refusals_.add(Refusal::kFull); }

  const std::vector<Route>& routes() const { return table_.routes(); }
  size_t waiting() const;
  Counters counters() const;

 private:
  void on_hello(Descriptor socket, const Hello& hello);
  void refuse(const Descriptor& socket, Refusal reason);
  void make_room();

  net::Loop& loop_;
  Refusals refusals_;
  RouteTable table_;
  HelloReader hellos_;
  std::map<std::string, InstanceLink> links_;  // by cluster
};

}  // namespace kubefront::router

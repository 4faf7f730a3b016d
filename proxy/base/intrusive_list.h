#pragma once

#include <boost/intrusive/list.hpp>

namespace kubefront {

// Membership in one list that owns nothing and allocates nothing. An object leaves the list when
// it is destroyed. `Tag` tells the hooks of one class apart.
template <class Tag>
using ListHook =
    boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                     boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

template <class T, class Tag = T>
using IntrusiveList = boost::intrusive::list<T, boost::intrusive::base_hook<ListHook<Tag>>,
                                             boost::intrusive::constant_time_size<false>>;

// Visits each present member once. `visit` may add or remove any member.
template <class List, class Visit>
void visit_each(List& list, const Visit& visit) {
  List pending;
  pending.swap(list);
  while (!pending.empty()) {
    auto& member = pending.front();
    pending.pop_front();
    list.push_back(member);
    visit(member);
  }
}

}  // namespace kubefront

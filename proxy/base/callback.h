#pragma once

namespace kubefront {

// A member function bound to its object, in two words.
class Callback {
 public:
  template <auto Method, class T>
  static Callback to(T* object) {
    return {[](void* bound) { (static_cast<T*>(bound)->*Method)(); }, object};
  }

  void operator()() const { call_(object_); }

 private:
  Callback(void (*call)(void*), void* object) : call_(call), object_(object) {}

  void (*call_)(void*);
  void* object_;
};

}  // namespace kubefront

#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

namespace onnxhl {

template <class Signature>
class FunctionRef;

/// A non-owning reference to a callable, for use as a parameter. It never allocates.
template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <std::invocable<Arguments...> Callable>
  FunctionRef(const Callable& callable)
      : callable_(&callable), call_([](const void* erased, Arguments... arguments) -> Result {
          return (*static_cast<const Callable*>(erased))(std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const { return call_(callable_, std::forward<Arguments>(arguments)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Arguments...);
};

template <class Signature>
class Function;

/// An owning, move-only callable. Unlike std::move_only_function it exists in libc++ 22, and its const call operator
/// accepts a mutable callable.
template <class Result, class... Arguments>
class Function<Result(Arguments...)> {
 public:
  Function() = default;
  template <class Callable>
    requires(!std::same_as<Callable, Function> && std::invocable<Callable&, Arguments...>)
  Function(Callable callable)
      : callable_(new Callable(std::move(callable))),
        call_([](void* erased, Arguments... arguments) -> Result {
          return (*static_cast<Callable*>(erased))(std::forward<Arguments>(arguments)...);
        }),
        destroy_([](void* erased) { delete static_cast<Callable*>(erased); }) {}
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;
  Function(Function&& other) noexcept
      : callable_(std::exchange(other.callable_, nullptr)), call_(other.call_), destroy_(other.destroy_) {}
  Function& operator=(Function&& other) noexcept {
    std::swap(callable_, other.callable_);
    std::swap(call_, other.call_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  ~Function() {
    if (callable_ != nullptr) destroy_(callable_);
  }

  explicit operator bool() const noexcept { return callable_ != nullptr; }
  Result operator()(Arguments... arguments) const { return call_(callable_, std::forward<Arguments>(arguments)...); }

 private:
  void* callable_ = nullptr;
  Result (*call_)(void*, Arguments...) = nullptr;
  void (*destroy_)(void*) = nullptr;
};

}  // namespace onnxhl

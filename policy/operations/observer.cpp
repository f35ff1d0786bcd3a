#include "policy/operations/observer.hpp"

#include "policy/operations/git.hpp"

namespace outgate {
namespace {

class Observer final : public Operation {
 public:
  Observer() : Operation(Kind::observer) {
    git_.push.emplace_back("**", '/');
    git_.may_delete = true;
  }

  Ruling evaluate(const Request& request, const Body* body) const override {
    Ruling ruling = git_.evaluate(request, body);
    return ruling.refusal ? Ruling{.name = std::move(ruling.name)} : ruling;
  }

  bool claims(const Request& /*request*/, const LoosePath& /*path*/) const override { return false; }

 private:
  GitAccess git_{Glob("**", '/')};
};

}  // namespace

Rule observing_rule() {
  return {.location = "--observe",
          .hosts = HostPattern::everything(),
          .unsafe_wildcard = true,
          .websocket = true,
          .operation = std::make_shared<Observer>()};
}

}  // namespace outgate

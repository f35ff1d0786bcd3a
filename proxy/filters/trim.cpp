// Holds a JSON reply whole, so that a rule can take out of it what the sandbox may not read.
#include "proxy/filters/filters.hpp"
#include "proxy/filters/held_bytes.hpp"

namespace outgate {
namespace {

class TrimFilter final : public ResponseFilter {
 public:
  TrimFilter(Session& session, std::function<void(const Json&)> trim)
      : trim_(std::move(trim)), held_(session, 64 * kMiB, "a reply"), tree_(session) {}

  bool reads_bodies() const override { return true; }
  bool leaves_unchanged(std::string_view /*encoded*/) override { return false; }
  BodyUse start_body(const Response& response) override {
    return response.status / 100 == 2 ? BodyUse::changes_length : BodyUse::none;
  }
  std::optional<std::string_view> on_data(std::string_view text, bool last) override {
    if (held_.add(text)) return std::nullopt;
    if (!last) return "";
    const Json reply =
        tree_.add(Json::memory_for(held_.bytes())) ? Json() : Json::parse_leniently(held_.bytes());
    if (!reply.is_object()) return std::nullopt;
    trim_(reply);
    return held_.bytes() = reply.dump();
  }

 private:
  std::function<void(const Json&)> trim_;
  HeldBytes held_;
  MemoryCharge tree_;
};

}  // namespace

FilterPtr trim_filter(Session& session, std::function<void(const Json&)> trim) {
  return std::make_unique<TrimFilter>(session, std::move(trim));
}

}  // namespace outgate

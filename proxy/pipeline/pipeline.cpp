#include "proxy/pipeline/pipeline.hpp"

namespace outgate {

Task<> Flow::run() {
  Decision decision = co_await authorize();
  apply_decision(decision, crossing_);
  if (!decision.downloads.empty()) {
    co_await rebuild(decision);
    co_return;
  }

  // Secrets go in before the record is written, since signing can still refuse, and the record must say so.
  Grant grant{destination_, std::move(decision.route)};
  if (decision.allowed()) crossing_.refusal = inject(decision, grant);
  grant.rules = std::move(decision.rules);

  // Records it either way. Only a permit can be dialled.
  permit_ = co_await context_.gate.admit(crossing_, std::move(grant));
  if (permit_) crossing_.refusal = co_await relay(*permit_);
}

}  // namespace outgate

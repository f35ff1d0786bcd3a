// Notes where a reply sends its client, so that `redirects_to` and a signature in that URL can pass.
#include "proxy/filters/filters.hpp"

namespace outgate {

FilterPtr redirect_filter(const ReplyScope& scope) {
  return head_filter([&scope](const Response& response) {
    if (response.status / 100 != 3) return;
    if (const auto next = redirect_of({scope.destination, scope.request.target}, response))
      scope.hand_out(*next, {});
  });
}

}  // namespace outgate

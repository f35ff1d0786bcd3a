// Notes the cookies that a reply sets, so that they are not dropped as a stranger's.
#include "proxy/filters/filters.hpp"

namespace outgate {

FilterPtr cookie_filter(const ReplyScope& scope) {
  return head_filter([&scope](const Response& response) {
    for (const Field& field : response.fields) {
      if (equals_ignoring_case(field.name, "Set-Cookie"))
        scope.session.issued().add_cookie(scope.destination.host, scope.request, field.value, scope.owners);
    }
  });
}

}  // namespace outgate

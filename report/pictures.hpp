// The page's pictures, as SVG that page.css colours. Each is empty if there is nothing to draw.
#pragma once

#include <string>

#include "report/report.hpp"

namespace outgate {

std::string timeline_picture(const Timeline& timeline);
// Bytes from session to account to destination.
std::string flow_picture(const std::vector<SessionReport>& sessions);

}  // namespace outgate

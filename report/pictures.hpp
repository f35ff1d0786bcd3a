// The page's pictures, as SVG that page.css colours. Each is empty if there is nothing to draw.
#pragma once

#include <string>

#include "report/report.hpp"

namespace outgate {

std::string timeline_picture(const Timeline& timeline);
// A bar for each of the receivers that got most. Model calls would dwarf all the rest, so they have none.
std::string receivers_picture(const SessionReport& session);

}  // namespace outgate

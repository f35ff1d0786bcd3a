// What is done to a text before yaml-cpp may load it.
#pragma once

#include <string>
#include <string_view>

namespace outgate {

// yaml-cpp does not end a line at a lone CR, so a comment would swallow the rules after it.
std::string without_lone_returns(std::string text);

// Some editors also end a line at these, and would show what follows as a rule, though it is part of a
// comment.
void reject_hidden_lines(std::string_view text, const std::string& file_name);

// yaml-cpp takes about 500 bytes for each value, and 100 for each bracket and comma before it gives the
// first. It also finds endless empty documents in some malformed texts.
bool has_more_values(const std::string& text, size_t most);

}  // namespace outgate

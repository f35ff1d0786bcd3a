#pragma once

#include <string>
#include <vector>

namespace outgate {

// Fits UV_DEFAULT_INDEX to the project in the current folder. `uv add` copies that variable into
// pyproject.toml, so it is dropped if uv would use the index anyway. Otherwise it is spelt as in uv.lock,
// which uv would take to be out of date. A sandbox may have written those files, but they cannot choose
// another index.
void fit_uv_index(std::vector<std::string>& variables);

}  // namespace outgate

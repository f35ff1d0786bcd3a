#include "policy/match/unbroken.hpp"

#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace outgate {
namespace {

uint64_t groups_in_ascii(const char* text) {
  uint64_t groups = 0;
  for (size_t i = 0; i < kGroups; ++i) {
    uint64_t bytes = 0;
    std::memcpy(&bytes, text + i * kGroupSize, sizeof bytes);
    groups |= static_cast<uint64_t>((bytes & 0x8080808080808080U) == 0) << i;
  }
  return groups;
}

#ifdef __x86_64__
[[gnu::target("avx2")]] uint64_t groups_without_punctuation(const char* text) {
  using Bytes [[gnu::vector_size(32)]] = uint8_t;
  // Each is at the place of its low four bits, where a shuffle looks it up. A byte beyond ASCII looks up
  // zero.
  const __m256i punctuation = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(' ', '!', '"', '#', '$', '\x15', '&', '\'', '(', ')', ':', ';', ',', '=', '>', '?'));
  uint64_t groups = 0;
  for (size_t i = 0; i < kGroups; i += sizeof(Bytes) / kGroupSize) {
    Bytes bytes, before;
    std::memcpy(&bytes, text + i * kGroupSize, sizeof bytes);
    std::memcpy(&before, text + i * kGroupSize - 1, sizeof before);
    const auto looked_up = Bytes(_mm256_shuffle_epi8(punctuation, __m256i(bytes)));
    const auto breaks = (looked_up == bytes || looked_up == 0) && before - '0' > 'Z' - '0';
    groups |= static_cast<uint64_t>(_mm256_movemask_pd(__m256d(__m256i(breaks) == 0))) << i;
  }
  return groups;
}
#endif

}  // namespace

uint64_t unbroken_groups(const char* text) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return groups_without_punctuation(text);
#endif
  return groups_in_ascii(text);
}

}  // namespace outgate

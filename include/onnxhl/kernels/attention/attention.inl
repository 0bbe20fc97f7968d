/// Replaces each of the `count` scores with `cap * tanh(score / cap)`.
template <class T>
void cap_scores(Target /*target*/, T* scores, Index count, T cap) {
  const math::Pack<T> bound(cap);
  for (Index i = 0; i < count; i += math::pack_lane_count<T>) {
    const Index length = std::min(math::pack_lane_count<T>, count - i);
    math::store_pack(scores + i, bound * math::tanh(divide(math::load_pack(scores + i, length), bound)), length);
  }
}

inline void adam(AdamStep<float> s, Range r, float* weight, const float* grad, float* first, float* second) {
  each_vector(r.size(), [=](Index j, Index left) {
    const Index i = r.begin + j;
    const Vec w = load(weight + i, left), g = fma(w, splat(s.l2), load(grad + i, left));
    const Vec m = fma(load(first + i, left), splat(s.beta1), (1 - s.beta1) * g);
    const Vec v = fma(load(second + i, left), splat(s.beta2), (1 - s.beta2) * g * g);
    store(first + i, m, left);
    store(second + i, v, left);
    store(weight + i, s.shrink * w - s.step_size * m / fma(sqrt(v), splat(s.second_scale), splat(s.epsilon)),
          left);
  });
}

inline void sgd(SgdStep<float> s, Range r, float* weight, const float* grad, float* velocity) {
  each_vector(r.size(), [=](Index j, Index left) {
    const Index i = r.begin + j;
    const Vec w = load(weight + i, left);
    Vec g = fma(w, splat(s.l2), load(grad + i, left));
    if (velocity != nullptr) {
      const Vec v = fma(load(velocity + i, left), splat(s.momentum), g);
      store(velocity + i, v, left);
      g = s.nesterov ? fma(v, splat(s.momentum), g) : v;
    }
    store(weight + i, w - s.rate * g, left);
  });
}

inline constexpr UpdateKernels<float> kUpdateKernels{adam, sgd};

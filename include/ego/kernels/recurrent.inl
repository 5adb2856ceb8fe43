/// Calls visit(get, put) for each vector of hidden units, where get(matrix, gate) and
/// put(matrix, gate, value) reach that vector in one gate of a matrix.
template <class Visit>
[[gnu::flatten]] EGO_INLINE void each_unit(Extent e, const Visit& visit) {
  for (Index i = 0; i < e.rows; ++i) {
    for (Index j = 0; j < e.cols; j += kLanes) {
      const auto at = [&](Index row_stride, Index gate) { return i * row_stride + gate * e.cols + j; };
      visit([&](In<float> m, Index gate) { return load(m.data + at(m.rows.stride, gate), e.cols - j); },
            [&](Matrix<float> m, Index gate, Vec v) {
              store(m.data + at(m.rows.stride, gate), v, e.cols - j);
            });
    }
  }
}

inline void cell_forward(Cell cell, Extent e, const CellStep<float>& s, In<float> recurrent) {
  each_unit(e, [&](const auto& get, const auto& put) {
    const Vec first = sigmoid(get(s.gates, 0) + get(recurrent, 0));
    const Vec second = sigmoid(get(s.gates, 1) + get(recurrent, 1));
    const Vec held = get(recurrent, 2);
    const Vec fresh = tanh(get(s.gates, 2) + (cell == Cell::lstm ? held : first * held));
    put(s.gates, 0, first);
    put(s.gates, 1, second);
    put(s.gates, 2, fresh);
    if (cell == Cell::lstm) {
      const Vec output = sigmoid(get(s.gates, 3) + get(recurrent, 3));
      const Vec c = fma(second, get(s.c_before, 0), first * fresh);
      put(s.gates, 3, output);
      put(s.c, 0, c);
      put(s.h, 0, output * tanh(c));
    } else {
      put(s.c, 0, held);
      put(s.h, 0, fma(second, get(s.h_before, 0) - fresh, fresh));
    }
  });
}

inline void cell_backward(Cell cell, Extent e, const CellStep<float>& s, const CellGradients<float>& g) {
  each_unit(e, [&](const auto& get, const auto& put) {
    const Vec first = get(s.gates, 0), second = get(s.gates, 1), fresh = get(s.gates, 2);
    const Vec first_slope = first * (1.F - first), second_slope = second * (1.F - second);
    const Vec fresh_slope = 1.F - fresh * fresh;
    const Vec dh = get(g.dh, 0) + get(g.dy, 0);
    if (cell == Cell::lstm) {
      const Vec output = get(s.gates, 3), squashed = tanh(get(s.c, 0));
      const Vec dc = fma(dh * output, 1.F - squashed * squashed, get(g.dc, 0));
      put(g.dgates, 0, dc * fresh * first_slope);
      put(g.dgates, 1, dc * get(s.c_before, 0) * second_slope);
      put(g.dgates, 2, dc * first * fresh_slope);
      put(g.dgates, 3, dh * squashed * output * (1.F - output));
      put(g.dc, 0, dc * second);
      put(g.dh, 0, Vec{});
    } else {
      const Vec dfresh = dh * (1.F - second) * fresh_slope;
      const Vec dreset = dfresh * get(s.c, 0) * first_slope;
      const Vec dupdate = dh * (get(s.h_before, 0) - fresh) * second_slope;
      put(g.dgates, 0, dreset);
      put(g.dgates, 1, dupdate);
      put(g.dgates, 2, dfresh);
      put(g.drecurrent, 0, dreset);
      put(g.drecurrent, 1, dupdate);
      put(g.drecurrent, 2, dfresh * first);
      put(g.dh, 0, dh * second);
    }
  });
}

inline constexpr CellKernels<float> kCellKernels{cell_forward, cell_backward};

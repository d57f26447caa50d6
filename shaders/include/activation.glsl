// ReLU, and GELU by the error function. Both pass NaN on, and neither overflows.
//
// The normal distribution's tail past x is exp(-x^2 / 2) * t * P(2t - 1), where t = 4 / (4 + x).
// P is a Chebyshev fit from 0 to TAIL_END, past which the tail underflows. Highest power first.
#if ELEMENT_BITS == 64
const double TAIL_END = 39.0LF;
const double TAIL_FIT[] = double[](
    -2.4133563550571262e-10LF, -1.8173863697566724e-11LF, 3.4810059983754275e-9LF,
    -3.6446483367591149e-9LF, -1.9095205133726126e-8LF, 3.8565801341927685e-8LF,
    6.5920621441019063e-8LF, -2.5495121295337932e-7LF, -1.56283026011967e-7LF,
    1.4797231829408091e-6LF, 1.7875139898040247e-7LF, -8.7860452894402432e-6LF,
    -4.7696663291533936e-7LF, 5.7773704579844053e-5LF, 3.3336063504762279e-5LF,
    -4.077046104725899e-4LF, -8.6992309056063334e-4LF, 1.8850472413982648e-3LF,
    1.5099143722674866e-2LF, 4.6630464489923541e-2LF, 9.678435018555472e-2LF,
    1.5197416049297294e-1LF, 1.8882128260393787e-1LF);

// e^x for x from -800 to 0, since GLSL has it only in f32.
double decay(double x) {
    const double doublings = round(x * 1.4426950408889634LF);
    precise double rest = x - doublings * 0.693359375LF + doublings * 2.1219444005469058e-4LF;
    double series = 1;
    [[unroll]] for (int power = 13; power > 0; power--)
        series = fma(series, rest * (1.0LF / power), 1.0LF);
    return series * packDouble2x32(uvec2(0, max(1023 + int(doublings), 0) << 20));
}
#else
const float TAIL_END = 15.0;
const float TAIL_FIT[] = float[](3.13895964e-5, 4.72491299e-5, -3.91720422e-4, -8.80243206e-4,
                                 1.8813506e-3, 1.51015464e-2, 4.66308267e-2, 9.67841708e-2,
                                 1.51974149e-1, 1.88821285e-1);
#define decay exp
#endif

real relu(real x) {
    return is_negative(x) ? 0 : x;
}

real gelu(real x) {
    const real size = is_finite(x) ? min(abs(x), TAIL_END) : TAIL_END;
    const real t = 4 / (4 + size), u = 2 * t - 1;
    real fit = 0;
    [[unroll]] for (int i = 0; i < TAIL_FIT.length(); i++) fit = fma(fit, u, TAIL_FIT[i]);
    return relu(x) - size * t * fit * decay(size * size * -0.5);
}

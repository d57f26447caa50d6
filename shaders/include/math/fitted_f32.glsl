// Written by scripts/fit-math.

const float FP32_LN2 = 6.93147182e-01;
const float FP32_LN2_HEAD = 6.93145752e-01;
const float FP32_LN2_TAIL = 1.42860677e-06;
const float FP32_LOG10_2_HEAD = 3.01025391e-01;
const float FP32_LOG10_2_TAIL = 4.60503907e-06;
const float FP32_LOG2_E = 1.44269502e+00;
const float FP32_LOG10_E = 4.34294492e-01;
const float FP32_THIRD = 3.33333343e-01;
const float FP32_TWO_OVER_PI = 6.36619747e-01;
const float FP32_TWO_OVER_ROOT_PI = 1.12837923e+00;
const float FP32_HALF_PI = 1.57079637e+00;
const float FP32_HALF_PI_TAIL = -4.37113883e-08;
const float FP32_HALF_PI_FIRST = 1.57080078e+00;
const float FP32_HALF_PI_SECOND = -4.47034836e-06;
const float FP32_HALF_PI_THIRD = 1.58932547e-08;
const float FP32_ERF_SATURATION = 4.00000000e+00;
const float FP32_NORMAL_TAIL_END = 1.50000000e+01;

// The bits of 1 / (2 pi), after 32 zeros.
const uint FP32_TURN_BITS[8] = {
    0x00000000u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u,
    0x7f9458eau};

// sinh(x) = x + x z P(z), where z = x^2 and |x| <= 0.35.
float fp_sinh_series(float z) {
    precise float p = 1.99573798e-04;
    p = fma(p, z, 8.33319314e-03);
    p = fma(p, z, 1.66666672e-01);
    return p;
}

// cosh(x) = 1 + z P(z), where z = x^2 and |x| <= 0.35.
float fp_cosh_series(float z) {
    precise float p = 1.39365997e-03;
    p = fma(p, z, 4.16664481e-02);
    p = fma(p, z, 5.00000000e-01);
    return p;
}

// tanh(x) = x + x z P(z), where z = x^2 and |x| <= 0.55.
float fp_tanh_series(float z) {
    precise float p = -6.26019342e-03;
    p = fma(p, z, 2.10608970e-02);
    p = fma(p, z, -5.38494140e-02);
    p = fma(p, z, 1.33325547e-01);
    p = fma(p, z, -3.33333164e-01);
    return p;
}

// atanh(x) = x + x z P(z), where z = x^2 and |x| <= 0.172.
float fp_atanh_series(float z) {
    precise float p = 1.49432540e-01;
    p = fma(p, z, 1.99884742e-01);
    p = fma(p, z, 3.33333910e-01);
    return p;
}

// atanh(x) = x + x z / 3 + x z^2 P(z), closely enough for the largest power.
float fp_fine_atanh_series(float z) {
    precise float p = 1.17159642e-01;
    p = fma(p, z, 1.42732695e-01);
    p = fma(p, z, 2.00000793e-01);
    return p;
}

// sin(x) = x + x z P(z), where z = x^2 and |x| <= 0.79.
float fp_sin_series(float z) {
    precise float p = -1.95094166e-04;
    p = fma(p, z, 8.33211374e-03);
    p = fma(p, z, -1.66666538e-01);
    return p;
}

// cos(x) = 1 + z P(z), where z = x^2 and |x| <= 0.79.
float fp_cos_series(float z) {
    precise float p = 2.44317998e-05;
    p = fma(p, z, -1.38873071e-03);
    p = fma(p, z, 4.16666456e-02);
    p = fma(p, z, -5.00000000e-01);
    return p;
}

// tan(x) = x + x z P(z), where z = x^2 and |x| <= 0.79.
float fp_tan_series(float z) {
    precise float p = 4.43796301e-03;
    p = fma(p, z, -3.48226895e-05);
    p = fma(p, z, 1.09340325e-02);
    p = fma(p, z, 2.12438013e-02);
    p = fma(p, z, 5.40676042e-02);
    p = fma(p, z, 1.33325905e-01);
    p = fma(p, z, 3.33333522e-01);
    return p;
}

// asin(x) = x + x z P(z), where z = x^2 and |x| <= 0.5.
float fp_asin_series(float z) {
    precise float p = 4.21087146e-02;
    p = fma(p, z, 2.42115986e-02);
    p = fma(p, z, 4.54645492e-02);
    p = fma(p, z, 7.49533400e-02);
    p = fma(p, z, 1.66667521e-01);
    return p;
}

// atan(x) = x + x z P(z), where z = x^2 and |x| <= 1.
float fp_atan_series(float z) {
    precise float p = -1.73897319e-03;
    p = fma(p, z, 1.06667401e-02);
    p = fma(p, z, -3.07090040e-02);
    p = fma(p, z, 5.74789420e-02);
    p = fma(p, z, -8.37495103e-02);
    p = fma(p, z, 1.09422199e-01);
    p = fma(p, z, -1.42622903e-01);
    p = fma(p, z, 1.99983597e-01);
    p = fma(p, z, -3.33332926e-01);
    return p;
}

// erf(x) = x + x P(z), where z = x^2 and |x| <= 1.
float fp_erf_series(float z) {
    precise float p = 7.91990169e-05;
    p = fma(p, z, -8.03065428e-04);
    p = fma(p, z, 5.19072590e-03);
    p = fma(p, z, -2.68551242e-02);
    p = fma(p, z, 1.12836182e-01);
    p = fma(p, z, -3.76126289e-01);
    p = fma(p, z, 1.28379166e-01);
    return p;
}

// erfc(1 + z) = exp(P(z)), where 0 <= z <= 3.
float fp_erfc_series(float z) {
    precise float p = 1.64228550e-04;
    p = fma(p, z, -1.74710143e-03);
    p = fma(p, z, 9.78558045e-03);
    p = fma(p, z, -4.14382741e-02);
    p = fma(p, z, -8.43134820e-01);
    p = fma(p, z, -2.63896513e+00);
    p = fma(p, z, -1.84960556e+00);
    return p;
}

// The normal tail past x is exp(-x^2 / 2) t P(2 t - 1), where t = 4 / (4 + x).
float fp_normal_tail_series(float z) {
    precise float p = 3.30235816e-05;
    p = fma(p, z, 4.42297896e-05);
    p = fma(p, z, -3.91358917e-04);
    p = fma(p, z, -8.78377934e-04);
    p = fma(p, z, 1.88068743e-03);
    p = fma(p, z, 1.51012307e-02);
    p = fma(p, z, 4.66309674e-02);
    p = fma(p, z, 9.67841744e-02);
    p = fma(p, z, 1.51974142e-01);
    p = fma(p, z, 1.88821286e-01);
    return p;
}

// Written by scripts/fit-math.

const double FP64_LN2 = 6.9314718055994529e-01lf;
const double FP64_LN2_HEAD = 6.9314718055966296e-01lf;
const double FP64_LN2_TAIL = 2.8235290563031577e-13lf;
const double FP64_LOG10_2_HEAD = 3.0102999566361177e-01lf;
const double FP64_LOG10_2_TAIL = 3.6942390771589308e-13lf;
const double FP64_LOG2_E = 1.4426950408889634e+00lf;
const double FP64_LOG10_E = 4.3429448190325182e-01lf;
const double FP64_THIRD = 3.3333333333333331e-01lf;
const double FP64_TWO_OVER_PI = 6.3661977236758138e-01lf;
const double FP64_TWO_OVER_ROOT_PI = 1.1283791670955126e+00lf;
const double FP64_HALF_PI = 1.5707963267948966e+00lf;
const double FP64_HALF_PI_TAIL = 6.1232339957367660e-17lf;
const double FP64_HALF_PI_FIRST = 1.5707963407039642e+00lf;
const double FP64_HALF_PI_SECOND = -1.3909067564377153e-08lf;
const double FP64_HALF_PI_THIRD = -4.9789962505147994e-17lf;
const double FP64_ERF_SATURATION = 6.0000000000000000e+00lf;
const double FP64_NORMAL_TAIL_END = 3.9000000000000000e+01lf;

// The bits of 1 / (2 pi), after 64 zeros.
const uint FP64_TURN_BITS[39] = {
    0x00000000u, 0x00000000u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u,
    0x4f10e410u, 0x7f9458eau, 0xf7aef158u, 0x6dc91b8eu, 0x909374b8u, 0x01924bbau, 0x82746487u,
    0x3f877ac7u, 0x2c4a69cfu, 0xba208d7du, 0x4baed121u, 0x3a671c09u, 0xad17df90u, 0x4e64758eu,
    0x60d4ce7du, 0x272117e2u, 0xef7e4a0eu, 0xc7fe25ffu, 0xf7816603u, 0xfbcbc462u, 0xd6829b47u,
    0xdb4d9fb3u, 0xc9f2c26du, 0xd3d18fd9u, 0xa797fa8bu, 0x5d49eeb1u, 0xfaf97c5eu, 0xcf41ce7du,
    0xe294a4bau, 0x9afed7ecu, 0x47e35742u, 0x1580cc11u};

// sinh(x) = x + x z P(z), where z = x^2 and |x| <= 0.35.
double fp_sinh_series(double z) {
    precise double p = 2.5109842129997770e-08lf;
    p = fma(p, z, 2.7557242220861442e-06lf);
    p = fma(p, z, 1.9841269887726381e-04lf);
    p = fma(p, z, 8.3333333333211797e-03lf);
    p = fma(p, z, 1.6666666666666677e-01lf);
    return p;
}

// cosh(x) = 1 + z P(z), where z = x^2 and |x| <= 0.35.
double fp_cosh_series(double z) {
    precise double p = 2.7632887231992739e-07lf;
    p = fma(p, z, 2.4801485590978921e-05lf);
    p = fma(p, z, 1.3888888951057829e-03lf);
    p = fma(p, z, 4.1666666666500651e-02lf);
    p = fma(p, z, 5.0000000000000144e-01lf);
    return p;
}

// tanh(x) = x + x z P(z), where z = x^2 and |x| <= 0.55.
double fp_tanh_series(double z) {
    precise double p = 5.0951618933990804e-05lf;
    p = fma(p, z, -2.1019545040216889e-04lf);
    p = fma(p, z, 5.7906730118074577e-04lf);
    p = fma(p, z, -1.4531915403968956e-03lf);
    p = fma(p, z, 3.5917141702554185e-03lf);
    p = fma(p, z, -8.8631937517198601e-03lf);
    p = fma(p, z, 2.1869485912217140e-02lf);
    p = fma(p, z, -5.3968253873079880e-02lf);
    p = fma(p, z, 1.3333333333161440e-01lf);
    p = fma(p, z, -3.3333333333332249e-01lf);
    return p;
}

// atanh(x) = x + x z P(z), where z = x^2 and |x| <= 0.172.
double fp_atanh_series(double z) {
    precise double p = 7.4023232321760044e-02lf;
    p = fma(p, z, 7.6566043378945015e-02lf);
    p = fma(p, z, 9.0917981192861042e-02lf);
    p = fma(p, z, 1.1111098987760248e-01lf);
    p = fma(p, z, 1.4285714374051917e-01lf);
    p = fma(p, z, 1.9999999999694490e-01lf);
    p = fma(p, z, 3.3333333333333692e-01lf);
    return p;
}

// atanh(x) = x + x z / 3 + x z^2 P(z), closely enough for the largest power.
double fp_fine_atanh_series(double z) {
    precise double p = 6.6042079035632154e-02lf;
    p = fma(p, z, 6.6277477712270175e-02lf);
    p = fma(p, z, 7.6934076396349693e-02lf);
    p = fma(p, z, 9.0908915369739621e-02lf);
    p = fma(p, z, 1.1111111267638439e-01lf);
    p = fma(p, z, 1.4285714285004383e-01lf);
    p = fma(p, z, 2.0000000000001231e-01lf);
    return p;
}

// sin(x) = x + x z P(z), where z = x^2 and |x| <= 0.79.
double fp_sin_series(double z) {
    precise double p = 1.5894031655888497e-10lf;
    p = fma(p, z, -2.5050709955113293e-08lf);
    p = fma(p, z, 2.7557313379632092e-06lf);
    p = fma(p, z, -1.9841269828886263e-04lf);
    p = fma(p, z, 8.3333333333212179e-03lf);
    p = fma(p, z, -1.6666666666666627e-01lf);
    return p;
}

// cos(x) = 1 + z P(z), where z = x^2 and |x| <= 0.79.
double fp_cos_series(double z) {
    precise double p = -1.1357588437519386e-11lf;
    p = fma(p, z, 2.0875682772885733e-09lf);
    p = fma(p, z, -2.7557314046868597e-07lf);
    p = fma(p, z, 2.4801587288387401e-05lf);
    p = fma(p, z, -1.3888888888872282e-03lf);
    p = fma(p, z, 4.1666666666666588e-02lf);
    p = fma(p, z, -5.0000000000000000e-01lf);
    return p;
}

// tan(x) = x + x z P(z), where z = x^2 and |x| <= 0.79.
double fp_tan_series(double z) {
    precise double p = 2.1334147323196874e-05lf;
    p = fma(p, z, -4.6826031862684876e-05lf);
    p = fma(p, z, 9.3047016051842044e-05lf);
    p = fma(p, z, -3.0278926638789474e-05lf);
    p = fma(p, z, 1.3927412742584266e-04lf);
    p = fma(p, z, 2.2105154643000982e-04lf);
    p = fma(p, z, 5.9551343125549734e-04lf);
    p = fma(p, z, 1.4546516617179666e-03lf);
    p = fma(p, z, 3.5923065424962480e-03lf);
    p = fma(p, z, 8.8632172287738970e-03lf);
    p = fma(p, z, 2.1869489746856131e-02lf);
    p = fma(p, z, 5.3968253920858821e-02lf);
    p = fma(p, z, 1.3333333333427072e-01lf);
    p = fma(p, z, 3.3333333333332682e-01lf);
    return p;
}

// asin(x) = x + x z P(z), where z = x^2 and |x| <= 0.5.
double fp_asin_series(double z) {
    precise double p = 3.1810453403294824e-02lf;
    p = fma(p, z, -1.6073837903834810e-02lf);
    p = fma(p, z, 1.9431318391744109e-02lf);
    p = fma(p, z, 6.5637395904181240e-03lf);
    p = fma(p, z, 1.2160885731621687e-02lf);
    p = fma(p, z, 1.3886506972986382e-02lf);
    p = fma(p, z, 1.7359576505477373e-02lf);
    p = fma(p, z, 2.2371766438304318e-02lf);
    p = fma(p, z, 3.0381958797878136e-02lf);
    p = fma(p, z, 4.4642856836047275e-02lf);
    p = fma(p, z, 7.5000000003288297e-02lf);
    p = fma(p, z, 1.6666666666665433e-01lf);
    return p;
}

// atan(x) = x + x z P(z), where z = x^2 and |x| <= 1.
double fp_atan_series(double z) {
    precise double p = 1.2851805242397334e-05lf;
    p = fma(p, z, -1.4841831625624026e-04lf);
    p = fma(p, z, 8.1396471795784696e-04lf);
    p = fma(p, z, -2.8355190990207095e-03lf);
    p = fma(p, z, 7.0999855211284681e-03lf);
    p = fma(p, z, -1.3763346705652345e-02lf);
    p = fma(p, z, 2.1838074673802617e-02lf);
    p = fma(p, z, -2.9783352065939111e-02lf);
    p = fma(p, z, 3.6565143535169681e-02lf);
    p = fma(p, z, -4.2153678499111211e-02lf);
    p = fma(p, z, 4.7208494315127504e-02lf);
    p = fma(p, z, -5.2530783065543436e-02lf);
    p = fma(p, z, 5.8804272191223445e-02lf);
    p = fma(p, z, -6.6663868065599874e-02lf);
    p = fma(p, z, 7.6922776778191648e-02lf);
    p = fma(p, z, -9.0909068126656417e-02lf);
    p = fma(p, z, 1.1111110995908832e-01lf);
    p = fma(p, z, -1.4285714282181675e-01lf);
    p = fma(p, z, 1.9999999999944268e-01lf);
    p = fma(p, z, -3.3333333333333021e-01lf);
    return p;
}

// erf(x) = x + x P(z), where z = x^2 and |x| <= 1.
double fp_erf_series(double z) {
    precise double p = -7.7830720472567541e-10lf;
    p = fma(p, z, 1.3712628814674872e-08lf);
    p = fma(p, z, -1.6206608356867929e-07lf);
    p = fma(p, z, 1.6447154868122808e-06lf);
    p = fma(p, z, -1.4924712509522804e-05lf);
    p = fma(p, z, 1.2055293465215020e-04lf);
    p = fma(p, z, -8.5483259196511400e-04lf);
    p = fma(p, z, 5.2239776057290289e-03lf);
    p = fma(p, z, -2.6866170643026575e-02lf);
    p = fma(p, z, 1.1283791670943219e-01lf);
    p = fma(p, z, -3.7612638903183471e-01lf);
    p = fma(p, z, 1.2837916709551256e-01lf);
    return p;
}

// erfc(1 + z) = exp(P(z)), where 0 <= z <= 5.
double fp_erfc_series(double z) {
    precise double p = -4.6563437250349048e-12lf;
    p = fma(p, z, 1.1501563407091221e-10lf);
    p = fma(p, z, -1.2792983873182016e-09lf);
    p = fma(p, z, 8.3014292620355322e-09lf);
    p = fma(p, z, -3.2609322456643834e-08lf);
    p = fma(p, z, 5.6056342895502607e-08lf);
    p = fma(p, z, 2.0830497763005104e-07lf);
    p = fma(p, z, -2.1364521878727710e-06lf);
    p = fma(p, z, 9.6755940710202631e-06lf);
    p = fma(p, z, -2.7201794756112015e-05lf);
    p = fma(p, z, 2.6297648367061668e-05lf);
    p = fma(p, z, 2.3731601990496299e-04lf);
    p = fma(p, z, -1.9779011354526745e-03lf);
    p = fma(p, z, 1.0033825171399632e-02lf);
    p = fma(p, z, -4.1561098025093945e-02lf);
    p = fma(p, z, -8.4310725635934836e-01lf);
    p = fma(p, z, -2.6389675142347797e+00lf);
    p = fma(p, z, -1.8496055099332482e+00lf);
    return p;
}

// The normal tail past x is exp(-x^2 / 2) t P(2 t - 1), where t = 4 / (4 + x).
double fp_normal_tail_series(double z) {
    precise double p = -3.0199463707857070e-10lf;
    p = fma(p, z, 8.3354510490311975e-11lf);
    p = fma(p, z, 3.6745221611168621e-09lf);
    p = fma(p, z, -4.0152980039508269e-09lf);
    p = fma(p, z, -1.9353946921597835e-08lf);
    p = fma(p, z, 3.9150483294341800e-08lf);
    p = fma(p, z, 6.6109732829456797e-08lf);
    p = fma(p, z, -2.5547214402033979e-07lf);
    p = fma(p, z, -1.5636681352580528e-07lf);
    p = fma(p, z, 1.4800105868583928e-06lf);
    p = fma(p, z, 1.7877597569258480e-07lf);
    p = fma(p, z, -8.7861464619277979e-06lf);
    p = fma(p, z, -4.7697219954199266e-07lf);
    p = fma(p, z, 5.7773727137877095e-05lf);
    p = fma(p, z, 3.3336064634121820e-05lf);
    p = fma(p, z, -4.0770461352608188e-04lf);
    p = fma(p, z, -8.6992309074298212e-04lf);
    p = fma(p, z, 1.8850472416273923e-03lf);
    p = fma(p, z, 1.5099143722692417e-02lf);
    p = fma(p, z, 4.6630464489915611e-02lf);
    p = fma(p, z, 9.6784350185553966e-02lf);
    p = fma(p, z, 1.5197416049297302e-01lf);
    p = fma(p, z, 1.8882128260393788e-01lf);
    return p;
}

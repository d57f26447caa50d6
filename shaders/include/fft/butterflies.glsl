// Written by scripts/write-butterflies. butterfly(R, o) transforms the R points from x[o] on.

void dft2(const uint a, const uint b) {
    const complex sum = x[a] + x[b];
    x[b] = x[a] - x[b];
    x[a] = sum;
}

void dft4(const uint a, const uint b, const uint c, const uint d) {
    const complex even = x[a] + x[c], odd = x[b] + x[d];
    const complex near = x[a] - x[c], far = times_minus_i(x[b] - x[d]);
    x[a] = even + odd;
    x[b] = near + far;
    x[c] = even - odd;
    x[d] = near - far;
}

void turn(const uint a, const complex by) { x[a] = times(x[a], by); }
void quarter_turn(const uint a) { x[a] = times_minus_i(x[a]); }

void swap(const uint a, const uint b) {
    const complex first = x[a];
    x[a] = x[b];
    x[b] = first;
}

const complex W3_1 = complex(-0.5lf, -0.8660254037844386lf);
const complex W5_1 = complex(0.30901699437494745lf, -0.9510565162951535lf);
const complex W5_2 = complex(-0.8090169943749475lf, -0.5877852522924731lf);
const complex W7_1 = complex(0.6234898018587335lf, -0.7818314824680298lf);
const complex W7_2 = complex(-0.2225209339563144lf, -0.9749279121818236lf);
const complex W7_3 = complex(-0.9009688679024191lf, -0.4338837391175581lf);
const complex W11_1 = complex(0.8412535328311812lf, -0.5406408174555976lf);
const complex W11_2 = complex(0.41541501300188644lf, -0.9096319953545183lf);
const complex W11_3 = complex(-0.14231483827328514lf, -0.9898214418809327lf);
const complex W11_4 = complex(-0.6548607339452851lf, -0.7557495743542583lf);
const complex W11_5 = complex(-0.9594929736144974lf, -0.28173255684142967lf);
const complex W13_1 = complex(0.8854560256532099lf, -0.46472317204376856lf);
const complex W13_2 = complex(0.5680647467311558lf, -0.8229838658936564lf);
const complex W13_3 = complex(0.12053668025532305lf, -0.992708874098054lf);
const complex W13_4 = complex(-0.3546048870425356lf, -0.9350162426854148lf);
const complex W13_5 = complex(-0.7485107481711011lf, -0.6631226582407952lf);
const complex W13_6 = complex(-0.970941817426052lf, -0.23931566428755777lf);
const complex W8_1 = complex(0.7071067811865476lf, -0.7071067811865476lf);
const complex W8_3 = complex(-0.7071067811865476lf, -0.7071067811865476lf);
const complex W9_1 = complex(0.766044443118978lf, -0.6427876096865394lf);
const complex W9_2 = complex(0.17364817766693036lf, -0.984807753012208lf);
const complex W9_4 = complex(-0.9396926207859084lf, -0.3420201433256687lf);
const complex W16_1 = complex(0.9238795325112867lf, -0.3826834323650898lf);
const complex W16_3 = complex(0.3826834323650898lf, -0.9238795325112867lf);
const complex W16_9 = complex(-0.9238795325112867lf, 0.3826834323650898lf);
const complex W25_1 = complex(0.9685831611286311lf, -0.2486898871648548lf);
const complex W25_2 = complex(0.8763066800438636lf, -0.48175367410171527lf);
const complex W25_3 = complex(0.7289686274214116lf, -0.6845471059286887lf);
const complex W25_4 = complex(0.5358267949789967lf, -0.8443279255020151lf);
const complex W25_6 = complex(0.06279051952931337lf, -0.9980267284282716lf);
const complex W25_8 = complex(-0.42577929156507266lf, -0.9048270524660196lf);
const complex W25_9 = complex(-0.6374239897486897lf, -0.7705132427757893lf);
const complex W25_12 = complex(-0.9921147013144779lf, -0.12533323356430426lf);
const complex W25_16 = complex(-0.6374239897486897lf, 0.7705132427757893lf);
const complex W27_1 = complex(0.9730448705798238lf, -0.23061587074244017lf);
const complex W27_2 = complex(0.8936326403234123lf, -0.44879918020046217lf);
const complex W27_4 = complex(0.5971585917027862lf, -0.8021231927550437lf);
const complex W27_8 = complex(-0.28680323271109026lf, -0.9579895123154889lf);
const complex W27_5 = complex(0.39607976603915684lf, -0.918216106880274lf);
const complex W27_10 = complex(-0.6862416378687336lf, -0.7273736415730487lf);
const complex W27_7 = complex(-0.05814482891047583lf, -0.9983081582712682lf);
const complex W27_14 = complex(-0.993238357741943lf, 0.11609291412523023lf);
const complex W27_16 = complex(-0.8354878114129364lf, 0.549508978070806lf);
const complex W32_1 = complex(0.9807852804032304lf, -0.19509032201612828lf);
const complex W32_3 = complex(0.8314696123025452lf, -0.5555702330196022lf);
const complex W32_9 = complex(-0.19509032201612828lf, -0.9807852804032304lf);
const complex W32_5 = complex(0.5555702330196022lf, -0.8314696123025452lf);
const complex W16_5 = complex(-0.3826834323650898lf, -0.9238795325112867lf);
const complex W32_15 = complex(-0.9807852804032304lf, -0.19509032201612828lf);
const complex W32_7 = complex(0.19509032201612828lf, -0.9807852804032304lf);
const complex W16_7 = complex(-0.9238795325112867lf, -0.3826834323650898lf);
const complex W32_21 = complex(-0.5555702330196022lf, 0.8314696123025452lf);

#define slot const uint

void dft3(slot a, slot b, slot c) {
    const complex s1 = x[b] + x[c], d1 = x[b] - x[c]; const complex c1 = x[a] + W3_1.x*s1;
    const complex t1 = - W3_1.y*d1; x[b] = c1 + times_minus_i(t1); x[c] = c1 - times_minus_i(t1);
    x[a] += s1;
}

void dft5(slot a, slot b, slot c, slot d, slot e) {
    const complex s1 = x[b] + x[e], d1 = x[b] - x[e];
    const complex s2 = x[c] + x[d], d2 = x[c] - x[d];
    const complex c1 = x[a] + W5_1.x*s1 + W5_2.x*s2; const complex t1 = - W5_1.y*d1 - W5_2.y*d2;
    const complex c2 = x[a] + W5_2.x*s1 + W5_1.x*s2; const complex t2 = - W5_2.y*d1 + W5_1.y*d2;
    x[b] = c1 + times_minus_i(t1); x[e] = c1 - times_minus_i(t1); x[c] = c2 + times_minus_i(t2);
    x[d] = c2 - times_minus_i(t2); x[a] += s1 + s2;
}

void dft7(slot a, slot b, slot c, slot d, slot e, slot f, slot g) {
    const complex s1 = x[b] + x[g], d1 = x[b] - x[g];
    const complex s2 = x[c] + x[f], d2 = x[c] - x[f];
    const complex s3 = x[d] + x[e], d3 = x[d] - x[e];
    const complex c1 = x[a] + W7_1.x*s1 + W7_2.x*s2 + W7_3.x*s3;
    const complex t1 = - W7_1.y*d1 - W7_2.y*d2 - W7_3.y*d3;
    const complex c2 = x[a] + W7_2.x*s1 + W7_3.x*s2 + W7_1.x*s3;
    const complex t2 = - W7_2.y*d1 + W7_3.y*d2 + W7_1.y*d3;
    const complex c3 = x[a] + W7_3.x*s1 + W7_1.x*s2 + W7_2.x*s3;
    const complex t3 = - W7_3.y*d1 + W7_1.y*d2 - W7_2.y*d3; x[b] = c1 + times_minus_i(t1);
    x[g] = c1 - times_minus_i(t1); x[c] = c2 + times_minus_i(t2); x[f] = c2 - times_minus_i(t2);
    x[d] = c3 + times_minus_i(t3); x[e] = c3 - times_minus_i(t3); x[a] += s1 + s2 + s3;
}

void dft11(slot a, slot b, slot c, slot d, slot e, slot f, slot g, slot h, slot i, slot j, slot k) {
    const complex s1 = x[b] + x[k], d1 = x[b] - x[k];
    const complex s2 = x[c] + x[j], d2 = x[c] - x[j];
    const complex s3 = x[d] + x[i], d3 = x[d] - x[i];
    const complex s4 = x[e] + x[h], d4 = x[e] - x[h];
    const complex s5 = x[f] + x[g], d5 = x[f] - x[g];
    const complex c1 = x[a] + W11_1.x*s1 + W11_2.x*s2 + W11_3.x*s3 + W11_4.x*s4 + W11_5.x*s5;
    const complex t1 = - W11_1.y*d1 - W11_2.y*d2 - W11_3.y*d3 - W11_4.y*d4 - W11_5.y*d5;
    const complex c2 = x[a] + W11_2.x*s1 + W11_4.x*s2 + W11_5.x*s3 + W11_3.x*s4 + W11_1.x*s5;
    const complex t2 = - W11_2.y*d1 - W11_4.y*d2 + W11_5.y*d3 + W11_3.y*d4 + W11_1.y*d5;
    const complex c3 = x[a] + W11_3.x*s1 + W11_5.x*s2 + W11_2.x*s3 + W11_1.x*s4 + W11_4.x*s5;
    const complex t3 = - W11_3.y*d1 + W11_5.y*d2 + W11_2.y*d3 - W11_1.y*d4 - W11_4.y*d5;
    const complex c4 = x[a] + W11_4.x*s1 + W11_3.x*s2 + W11_1.x*s3 + W11_5.x*s4 + W11_2.x*s5;
    const complex t4 = - W11_4.y*d1 + W11_3.y*d2 - W11_1.y*d3 - W11_5.y*d4 + W11_2.y*d5;
    const complex c5 = x[a] + W11_5.x*s1 + W11_1.x*s2 + W11_4.x*s3 + W11_2.x*s4 + W11_3.x*s5;
    const complex t5 = - W11_5.y*d1 + W11_1.y*d2 - W11_4.y*d3 + W11_2.y*d4 - W11_3.y*d5;
    x[b] = c1 + times_minus_i(t1); x[k] = c1 - times_minus_i(t1); x[c] = c2 + times_minus_i(t2);
    x[j] = c2 - times_minus_i(t2); x[d] = c3 + times_minus_i(t3); x[i] = c3 - times_minus_i(t3);
    x[e] = c4 + times_minus_i(t4); x[h] = c4 - times_minus_i(t4); x[f] = c5 + times_minus_i(t5);
    x[g] = c5 - times_minus_i(t5); x[a] += s1 + s2 + s3 + s4 + s5;
}

void dft13(slot a, slot b, slot c, slot d, slot e, slot f, slot g, slot h, slot i, slot j, slot k, slot l, slot m) {
    const complex s1 = x[b] + x[m], d1 = x[b] - x[m];
    const complex s2 = x[c] + x[l], d2 = x[c] - x[l];
    const complex s3 = x[d] + x[k], d3 = x[d] - x[k];
    const complex s4 = x[e] + x[j], d4 = x[e] - x[j];
    const complex s5 = x[f] + x[i], d5 = x[f] - x[i];
    const complex s6 = x[g] + x[h], d6 = x[g] - x[h];
    const complex c1 = x[a] + W13_1.x*s1 + W13_2.x*s2 + W13_3.x*s3 + W13_4.x*s4 + W13_5.x*s5 + W13_6.x*s6;
    const complex t1 = - W13_1.y*d1 - W13_2.y*d2 - W13_3.y*d3 - W13_4.y*d4 - W13_5.y*d5 - W13_6.y*d6;
    const complex c2 = x[a] + W13_2.x*s1 + W13_4.x*s2 + W13_6.x*s3 + W13_5.x*s4 + W13_3.x*s5 + W13_1.x*s6;
    const complex t2 = - W13_2.y*d1 - W13_4.y*d2 - W13_6.y*d3 + W13_5.y*d4 + W13_3.y*d5 + W13_1.y*d6;
    const complex c3 = x[a] + W13_3.x*s1 + W13_6.x*s2 + W13_4.x*s3 + W13_1.x*s4 + W13_2.x*s5 + W13_5.x*s6;
    const complex t3 = - W13_3.y*d1 - W13_6.y*d2 + W13_4.y*d3 + W13_1.y*d4 - W13_2.y*d5 - W13_5.y*d6;
    const complex c4 = x[a] + W13_4.x*s1 + W13_5.x*s2 + W13_1.x*s3 + W13_3.x*s4 + W13_6.x*s5 + W13_2.x*s6;
    const complex t4 = - W13_4.y*d1 + W13_5.y*d2 + W13_1.y*d3 - W13_3.y*d4 + W13_6.y*d5 + W13_2.y*d6;
    const complex c5 = x[a] + W13_5.x*s1 + W13_3.x*s2 + W13_2.x*s3 + W13_6.x*s4 + W13_1.x*s5 + W13_4.x*s6;
    const complex t5 = - W13_5.y*d1 + W13_3.y*d2 - W13_2.y*d3 + W13_6.y*d4 + W13_1.y*d5 - W13_4.y*d6;
    const complex c6 = x[a] + W13_6.x*s1 + W13_1.x*s2 + W13_5.x*s3 + W13_2.x*s4 + W13_4.x*s5 + W13_3.x*s6;
    const complex t6 = - W13_6.y*d1 + W13_1.y*d2 - W13_5.y*d3 + W13_2.y*d4 - W13_4.y*d5 + W13_3.y*d6;
    x[b] = c1 + times_minus_i(t1); x[m] = c1 - times_minus_i(t1); x[c] = c2 + times_minus_i(t2);
    x[l] = c2 - times_minus_i(t2); x[d] = c3 + times_minus_i(t3); x[k] = c3 - times_minus_i(t3);
    x[e] = c4 + times_minus_i(t4); x[j] = c4 - times_minus_i(t4); x[f] = c5 + times_minus_i(t5);
    x[i] = c5 - times_minus_i(t5); x[g] = c6 + times_minus_i(t6); x[h] = c6 - times_minus_i(t6);
    x[a] += s1 + s2 + s3 + s4 + s5 + s6;
}

void radix_2(slot o) {
    dft2(o+0, o+1);
}

void radix_3(slot o) {
    dft3(o+0, o+1, o+2);
}

void radix_4(slot o) {
    dft4(o+0, o+1, o+2, o+3);
}

void radix_5(slot o) {
    dft5(o+0, o+1, o+2, o+3, o+4);
}

void radix_6(slot o) {
    dft2(o+0, o+3); dft2(o+2, o+5); dft2(o+4, o+1); dft3(o+0, o+2, o+4); dft3(o+3, o+5, o+1);
    swap(o+1, o+5); swap(o+2, o+4);
}

void radix_7(slot o) {
    dft7(o+0, o+1, o+2, o+3, o+4, o+5, o+6);
}

void radix_8(slot o) {
    dft4(o+0, o+2, o+4, o+6); dft4(o+1, o+3, o+5, o+7); turn(o+3, W8_1); quarter_turn(o+5);
    turn(o+7, W8_3); dft2(o+0, o+1); dft2(o+2, o+3); dft2(o+4, o+5); dft2(o+6, o+7); swap(o+1, o+2);
    swap(o+2, o+4); swap(o+3, o+6); swap(o+5, o+6);
}

void radix_9(slot o) {
    dft3(o+0, o+3, o+6); dft3(o+1, o+4, o+7); dft3(o+2, o+5, o+8); turn(o+4, W9_1); turn(o+7, W9_2);
    turn(o+5, W9_2); turn(o+8, W9_4); dft3(o+0, o+1, o+2); dft3(o+3, o+4, o+5); dft3(o+6, o+7, o+8);
    swap(o+1, o+3); swap(o+2, o+6); swap(o+5, o+7);
}

void radix_10(slot o) {
    dft2(o+0, o+5); dft2(o+2, o+7); dft2(o+4, o+9); dft2(o+6, o+1); dft2(o+8, o+3);
    dft5(o+0, o+2, o+4, o+6, o+8); dft5(o+5, o+7, o+9, o+1, o+3); swap(o+1, o+7); swap(o+2, o+4);
    swap(o+3, o+7); swap(o+4, o+8); swap(o+6, o+8); swap(o+7, o+9);
}

void radix_11(slot o) {
    dft11(o+0, o+1, o+2, o+3, o+4, o+5, o+6, o+7, o+8, o+9, o+10);
}

void radix_12(slot o) {
    dft4(o+0, o+3, o+6, o+9); dft4(o+4, o+7, o+10, o+1); dft4(o+8, o+11, o+2, o+5);
    dft3(o+0, o+4, o+8); dft3(o+3, o+7, o+11); dft3(o+6, o+10, o+2); dft3(o+9, o+1, o+5);
    swap(o+1, o+7); swap(o+3, o+9); swap(o+5, o+11);
}

void radix_13(slot o) {
    dft13(o+0, o+1, o+2, o+3, o+4, o+5, o+6, o+7, o+8, o+9, o+10, o+11, o+12);
}

void radix_14(slot o) {
    dft2(o+0, o+7); dft2(o+2, o+9); dft2(o+4, o+11); dft2(o+6, o+13); dft2(o+8, o+1);
    dft2(o+10, o+3); dft2(o+12, o+5); dft7(o+0, o+2, o+4, o+6, o+8, o+10, o+12);
    dft7(o+7, o+9, o+11, o+13, o+1, o+3, o+5); swap(o+1, o+9); swap(o+2, o+4); swap(o+3, o+13);
    swap(o+4, o+8); swap(o+5, o+13); swap(o+6, o+12); swap(o+9, o+11); swap(o+10, o+12);
}

void radix_15(slot o) {
    dft3(o+0, o+5, o+10); dft3(o+3, o+8, o+13); dft3(o+6, o+11, o+1); dft3(o+9, o+14, o+4);
    dft3(o+12, o+2, o+7); dft5(o+0, o+3, o+6, o+9, o+12); dft5(o+5, o+8, o+11, o+14, o+2);
    dft5(o+10, o+13, o+1, o+4, o+7); swap(o+1, o+8); swap(o+2, o+8); swap(o+3, o+9); swap(o+4, o+8);
    swap(o+5, o+10); swap(o+6, o+9); swap(o+7, o+11); swap(o+9, o+12); swap(o+11, o+13);
    swap(o+13, o+14);
}

void radix_16(slot o) {
    dft4(o+0, o+4, o+8, o+12); dft4(o+1, o+5, o+9, o+13); dft4(o+2, o+6, o+10, o+14);
    dft4(o+3, o+7, o+11, o+15); turn(o+5, W16_1); turn(o+9, W8_1); turn(o+13, W16_3);
    turn(o+6, W8_1); quarter_turn(o+10); turn(o+14, W8_3); turn(o+7, W16_3); turn(o+11, W8_3);
    turn(o+15, W16_9); dft4(o+0, o+1, o+2, o+3); dft4(o+4, o+5, o+6, o+7);
    dft4(o+8, o+9, o+10, o+11); dft4(o+12, o+13, o+14, o+15); swap(o+1, o+4); swap(o+2, o+8);
    swap(o+3, o+12); swap(o+6, o+9); swap(o+7, o+13); swap(o+11, o+14);
}

void radix_18(slot o) {
    dft2(o+0, o+9); dft2(o+2, o+11); dft2(o+4, o+13); dft2(o+6, o+15); dft2(o+8, o+17);
    dft2(o+10, o+1); dft2(o+12, o+3); dft2(o+14, o+5); dft2(o+16, o+7); dft3(o+0, o+6, o+12);
    dft3(o+2, o+8, o+14); dft3(o+4, o+10, o+16); turn(o+8, W9_1); turn(o+14, W9_2);
    turn(o+10, W9_2); turn(o+16, W9_4); dft3(o+0, o+2, o+4); dft3(o+6, o+8, o+10);
    dft3(o+12, o+14, o+16); dft3(o+9, o+15, o+3); dft3(o+11, o+17, o+5); dft3(o+13, o+1, o+7);
    turn(o+17, W9_1); turn(o+5, W9_2); turn(o+1, W9_2); turn(o+7, W9_4); dft3(o+9, o+11, o+13);
    dft3(o+15, o+17, o+1); dft3(o+3, o+5, o+7); swap(o+1, o+15); swap(o+2, o+12); swap(o+3, o+11);
    swap(o+4, o+8); swap(o+6, o+8); swap(o+7, o+15); swap(o+8, o+16); swap(o+10, o+16);
    swap(o+13, o+17); swap(o+15, o+17);
}

void radix_20(slot o) {
    dft4(o+0, o+5, o+10, o+15); dft4(o+4, o+9, o+14, o+19); dft4(o+8, o+13, o+18, o+3);
    dft4(o+12, o+17, o+2, o+7); dft4(o+16, o+1, o+6, o+11); dft5(o+0, o+4, o+8, o+12, o+16);
    dft5(o+5, o+9, o+13, o+17, o+1); dft5(o+10, o+14, o+18, o+2, o+6);
    dft5(o+15, o+19, o+3, o+7, o+11); swap(o+1, o+9); swap(o+2, o+18); swap(o+3, o+7);
    swap(o+4, o+16); swap(o+6, o+14); swap(o+8, o+12); swap(o+11, o+19); swap(o+13, o+17);
}

void radix_21(slot o) {
    dft3(o+0, o+7, o+14); dft3(o+3, o+10, o+17); dft3(o+6, o+13, o+20); dft3(o+9, o+16, o+2);
    dft3(o+12, o+19, o+5); dft3(o+15, o+1, o+8); dft3(o+18, o+4, o+11);
    dft7(o+0, o+3, o+6, o+9, o+12, o+15, o+18); dft7(o+7, o+10, o+13, o+16, o+19, o+1, o+4);
    dft7(o+14, o+17, o+20, o+2, o+5, o+8, o+11); swap(o+1, o+10); swap(o+2, o+20); swap(o+3, o+9);
    swap(o+4, o+19); swap(o+5, o+8); swap(o+6, o+18); swap(o+8, o+17); swap(o+9, o+18);
    swap(o+10, o+16); swap(o+11, o+17); swap(o+12, o+15); swap(o+13, o+19); swap(o+15, o+18);
    swap(o+16, o+19); swap(o+17, o+20);
}

void radix_22(slot o) {
    dft2(o+0, o+11); dft2(o+2, o+13); dft2(o+4, o+15); dft2(o+6, o+17); dft2(o+8, o+19);
    dft2(o+10, o+21); dft2(o+12, o+1); dft2(o+14, o+3); dft2(o+16, o+5); dft2(o+18, o+7);
    dft2(o+20, o+9); dft11(o+0, o+2, o+4, o+6, o+8, o+10, o+12, o+14, o+16, o+18, o+20);
    dft11(o+11, o+13, o+15, o+17, o+19, o+21, o+1, o+3, o+5, o+7, o+9); swap(o+1, o+13);
    swap(o+2, o+4); swap(o+3, o+17); swap(o+4, o+8); swap(o+5, o+21); swap(o+6, o+12);
    swap(o+7, o+17); swap(o+8, o+16); swap(o+9, o+17); swap(o+10, o+20); swap(o+12, o+16);
    swap(o+13, o+15); swap(o+14, o+16); swap(o+15, o+19); swap(o+16, o+20); swap(o+17, o+19);
    swap(o+18, o+20); swap(o+19, o+21);
}

void radix_24(slot o) {
    dft4(o+0, o+6, o+12, o+18); dft4(o+3, o+9, o+15, o+21); turn(o+9, W8_1); quarter_turn(o+15);
    turn(o+21, W8_3); dft2(o+0, o+3); dft2(o+6, o+9); dft2(o+12, o+15); dft2(o+18, o+21);
    dft4(o+8, o+14, o+20, o+2); dft4(o+11, o+17, o+23, o+5); turn(o+17, W8_1); quarter_turn(o+23);
    turn(o+5, W8_3); dft2(o+8, o+11); dft2(o+14, o+17); dft2(o+20, o+23); dft2(o+2, o+5);
    dft4(o+16, o+22, o+4, o+10); dft4(o+19, o+1, o+7, o+13); turn(o+1, W8_1); quarter_turn(o+7);
    turn(o+13, W8_3); dft2(o+16, o+19); dft2(o+22, o+1); dft2(o+4, o+7); dft2(o+10, o+13);
    dft3(o+0, o+8, o+16); dft3(o+6, o+14, o+22); dft3(o+12, o+20, o+4); dft3(o+18, o+2, o+10);
    dft3(o+3, o+11, o+19); dft3(o+9, o+17, o+1); dft3(o+15, o+23, o+7); dft3(o+21, o+5, o+13);
    swap(o+1, o+14); swap(o+2, o+4); swap(o+3, o+18); swap(o+4, o+11); swap(o+5, o+14);
    swap(o+6, o+15); swap(o+7, o+14); swap(o+8, o+16); swap(o+9, o+15); swap(o+10, o+20);
    swap(o+11, o+20); swap(o+12, o+18); swap(o+13, o+17); swap(o+15, o+21); swap(o+17, o+22);
    swap(o+19, o+20); swap(o+22, o+23);
}

void radix_25(slot o) {
    dft5(o+0, o+5, o+10, o+15, o+20); dft5(o+1, o+6, o+11, o+16, o+21);
    dft5(o+2, o+7, o+12, o+17, o+22); dft5(o+3, o+8, o+13, o+18, o+23);
    dft5(o+4, o+9, o+14, o+19, o+24); turn(o+6, W25_1); turn(o+11, W25_2); turn(o+16, W25_3);
    turn(o+21, W25_4); turn(o+7, W25_2); turn(o+12, W25_4); turn(o+17, W25_6); turn(o+22, W25_8);
    turn(o+8, W25_3); turn(o+13, W25_6); turn(o+18, W25_9); turn(o+23, W25_12); turn(o+9, W25_4);
    turn(o+14, W25_8); turn(o+19, W25_12); turn(o+24, W25_16); dft5(o+0, o+1, o+2, o+3, o+4);
    dft5(o+5, o+6, o+7, o+8, o+9); dft5(o+10, o+11, o+12, o+13, o+14);
    dft5(o+15, o+16, o+17, o+18, o+19); dft5(o+20, o+21, o+22, o+23, o+24); swap(o+1, o+5);
    swap(o+2, o+10); swap(o+3, o+15); swap(o+4, o+20); swap(o+7, o+11); swap(o+8, o+16);
    swap(o+9, o+21); swap(o+13, o+17); swap(o+14, o+22); swap(o+19, o+23);
}

void radix_26(slot o) {
    dft2(o+0, o+13); dft2(o+2, o+15); dft2(o+4, o+17); dft2(o+6, o+19); dft2(o+8, o+21);
    dft2(o+10, o+23); dft2(o+12, o+25); dft2(o+14, o+1); dft2(o+16, o+3); dft2(o+18, o+5);
    dft2(o+20, o+7); dft2(o+22, o+9); dft2(o+24, o+11);
    dft13(o+0, o+2, o+4, o+6, o+8, o+10, o+12, o+14, o+16, o+18, o+20, o+22, o+24);
    dft13(o+13, o+15, o+17, o+19, o+21, o+23, o+25, o+1, o+3, o+5, o+7, o+9, o+11); swap(o+1, o+15);
    swap(o+2, o+4); swap(o+3, o+19); swap(o+4, o+8); swap(o+5, o+23); swap(o+6, o+12);
    swap(o+7, o+15); swap(o+8, o+16); swap(o+9, o+23); swap(o+10, o+20); swap(o+11, o+23);
    swap(o+12, o+24); swap(o+14, o+16); swap(o+15, o+17); swap(o+16, o+24); swap(o+17, o+21);
    swap(o+18, o+20); swap(o+19, o+25); swap(o+20, o+24); swap(o+21, o+25); swap(o+22, o+24);
    swap(o+23, o+25);
}

void radix_27(slot o) {
    dft3(o+0, o+9, o+18); dft3(o+1, o+10, o+19); dft3(o+2, o+11, o+20); dft3(o+3, o+12, o+21);
    dft3(o+4, o+13, o+22); dft3(o+5, o+14, o+23); dft3(o+6, o+15, o+24); dft3(o+7, o+16, o+25);
    dft3(o+8, o+17, o+26); turn(o+10, W27_1); turn(o+19, W27_2); turn(o+11, W27_2);
    turn(o+20, W27_4); turn(o+12, W9_1); turn(o+21, W9_2); turn(o+13, W27_4); turn(o+22, W27_8);
    turn(o+14, W27_5); turn(o+23, W27_10); turn(o+15, W9_2); turn(o+24, W9_4); turn(o+16, W27_7);
    turn(o+25, W27_14); turn(o+17, W27_8); turn(o+26, W27_16); dft3(o+0, o+3, o+6);
    dft3(o+1, o+4, o+7); dft3(o+2, o+5, o+8); turn(o+4, W9_1); turn(o+7, W9_2); turn(o+5, W9_2);
    turn(o+8, W9_4); dft3(o+0, o+1, o+2); dft3(o+3, o+4, o+5); dft3(o+6, o+7, o+8);
    dft3(o+9, o+12, o+15); dft3(o+10, o+13, o+16); dft3(o+11, o+14, o+17); turn(o+13, W9_1);
    turn(o+16, W9_2); turn(o+14, W9_2); turn(o+17, W9_4); dft3(o+9, o+10, o+11);
    dft3(o+12, o+13, o+14); dft3(o+15, o+16, o+17); dft3(o+18, o+21, o+24); dft3(o+19, o+22, o+25);
    dft3(o+20, o+23, o+26); turn(o+22, W9_1); turn(o+25, W9_2); turn(o+23, W9_2); turn(o+26, W9_4);
    dft3(o+18, o+19, o+20); dft3(o+21, o+22, o+23); dft3(o+24, o+25, o+26); swap(o+1, o+9);
    swap(o+2, o+18); swap(o+4, o+12); swap(o+5, o+21); swap(o+7, o+15); swap(o+8, o+24);
    swap(o+11, o+19); swap(o+14, o+22); swap(o+17, o+25);
}

void radix_28(slot o) {
    dft4(o+0, o+7, o+14, o+21); dft4(o+4, o+11, o+18, o+25); dft4(o+8, o+15, o+22, o+1);
    dft4(o+12, o+19, o+26, o+5); dft4(o+16, o+23, o+2, o+9); dft4(o+20, o+27, o+6, o+13);
    dft4(o+24, o+3, o+10, o+17); dft7(o+0, o+4, o+8, o+12, o+16, o+20, o+24);
    dft7(o+7, o+11, o+15, o+19, o+23, o+27, o+3); dft7(o+14, o+18, o+22, o+26, o+2, o+6, o+10);
    dft7(o+21, o+25, o+1, o+5, o+9, o+13, o+17); swap(o+1, o+11); swap(o+2, o+22); swap(o+3, o+5);
    swap(o+4, o+16); swap(o+5, o+27); swap(o+6, o+10); swap(o+7, o+21); swap(o+8, o+16);
    swap(o+9, o+15); swap(o+10, o+26); swap(o+11, o+15); swap(o+12, o+20); swap(o+13, o+27);
    swap(o+15, o+25); swap(o+17, o+19); swap(o+18, o+22); swap(o+19, o+27); swap(o+20, o+24);
    swap(o+23, o+25);
}

void radix_30(slot o) {
    dft2(o+0, o+15); dft2(o+2, o+17); dft2(o+4, o+19); dft2(o+6, o+21); dft2(o+8, o+23);
    dft2(o+10, o+25); dft2(o+12, o+27); dft2(o+14, o+29); dft2(o+16, o+1); dft2(o+18, o+3);
    dft2(o+20, o+5); dft2(o+22, o+7); dft2(o+24, o+9); dft2(o+26, o+11); dft2(o+28, o+13);
    dft3(o+0, o+10, o+20); dft3(o+6, o+16, o+26); dft3(o+12, o+22, o+2); dft3(o+18, o+28, o+8);
    dft3(o+24, o+4, o+14); dft5(o+0, o+6, o+12, o+18, o+24); dft5(o+10, o+16, o+22, o+28, o+4);
    dft5(o+20, o+26, o+2, o+8, o+14); dft3(o+15, o+25, o+5); dft3(o+21, o+1, o+11);
    dft3(o+27, o+7, o+17); dft3(o+3, o+13, o+23); dft3(o+9, o+19, o+29);
    dft5(o+15, o+21, o+27, o+3, o+9); dft5(o+25, o+1, o+7, o+13, o+19);
    dft5(o+5, o+11, o+17, o+23, o+29);
}

void radix_32(slot o) {
    dft4(o+0, o+8, o+16, o+24); dft4(o+1, o+9, o+17, o+25); dft4(o+2, o+10, o+18, o+26);
    dft4(o+3, o+11, o+19, o+27); dft4(o+4, o+12, o+20, o+28); dft4(o+5, o+13, o+21, o+29);
    dft4(o+6, o+14, o+22, o+30); dft4(o+7, o+15, o+23, o+31); turn(o+9, W32_1); turn(o+17, W16_1);
    turn(o+25, W32_3); turn(o+10, W16_1); turn(o+18, W8_1); turn(o+26, W16_3); turn(o+11, W32_3);
    turn(o+19, W16_3); turn(o+27, W32_9); turn(o+12, W8_1); quarter_turn(o+20); turn(o+28, W8_3);
    turn(o+13, W32_5); turn(o+21, W16_5); turn(o+29, W32_15); turn(o+14, W16_3); turn(o+22, W8_3);
    turn(o+30, W16_9); turn(o+15, W32_7); turn(o+23, W16_7); turn(o+31, W32_21);
    dft4(o+0, o+2, o+4, o+6); dft4(o+1, o+3, o+5, o+7); turn(o+3, W8_1); quarter_turn(o+5);
    turn(o+7, W8_3); dft2(o+0, o+1); dft2(o+2, o+3); dft2(o+4, o+5); dft2(o+6, o+7);
    dft4(o+8, o+10, o+12, o+14); dft4(o+9, o+11, o+13, o+15); turn(o+11, W8_1); quarter_turn(o+13);
    turn(o+15, W8_3); dft2(o+8, o+9); dft2(o+10, o+11); dft2(o+12, o+13); dft2(o+14, o+15);
    dft4(o+16, o+18, o+20, o+22); dft4(o+17, o+19, o+21, o+23); turn(o+19, W8_1);
    quarter_turn(o+21); turn(o+23, W8_3); dft2(o+16, o+17); dft2(o+18, o+19); dft2(o+20, o+21);
    dft2(o+22, o+23); dft4(o+24, o+26, o+28, o+30); dft4(o+25, o+27, o+29, o+31); turn(o+27, W8_1);
    quarter_turn(o+29); turn(o+31, W8_3); dft2(o+24, o+25); dft2(o+26, o+27); dft2(o+28, o+29);
    dft2(o+30, o+31); swap(o+1, o+8); swap(o+2, o+16); swap(o+3, o+24); swap(o+4, o+16);
    swap(o+5, o+10); swap(o+6, o+18); swap(o+7, o+26); swap(o+8, o+16); swap(o+9, o+12);
    swap(o+10, o+20); swap(o+11, o+28); swap(o+12, o+18); swap(o+13, o+14); swap(o+14, o+22);
    swap(o+15, o+30); swap(o+17, o+18); swap(o+19, o+25); swap(o+20, o+24); swap(o+21, o+28);
    swap(o+22, o+25); swap(o+23, o+27); swap(o+26, o+28); swap(o+27, o+29); swap(o+29, o+30);
}

void butterfly(const uint radix, slot o) { switch (radix) {
    case 2: radix_2(o); break; case 3: radix_3(o); break; case 4: radix_4(o); break;
    case 5: radix_5(o); break; case 6: radix_6(o); break; case 7: radix_7(o); break;
    case 8: radix_8(o); break; case 9: radix_9(o); break; case 10: radix_10(o); break;
    case 11: radix_11(o); break; case 12: radix_12(o); break; case 13: radix_13(o); break;
    case 14: radix_14(o); break; case 15: radix_15(o); break; case 16: radix_16(o); break;
    case 18: radix_18(o); break; case 20: radix_20(o); break; case 21: radix_21(o); break;
    case 22: radix_22(o); break; case 24: radix_24(o); break; case 25: radix_25(o); break;
    case 26: radix_26(o); break; case 27: radix_27(o); break; case 28: radix_28(o); break;
    case 30: radix_30(o); break; case 32: radix_32(o); break;
} }

#undef slot

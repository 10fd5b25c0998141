// Transcendental functions.

float normal_share(float x) { return 0.5f * (1 + erf(x * M_SQRT1_2_F)); }

kernel void option_price(global float *out, global const float *in) {
    size_t i = get_global_id(0);
    float price = 50 + 100 * in[i], years = 0.5f + in[i], spread = 0.3f * sqrt(years);
    float d = (log(price / 100) + 0.065f * years) / spread;
    out[i] = price * normal_share(d) - 100 * exp(-0.02f * years) * normal_share(d - spread);
}

kernel void waves(global float *out, global const float *in) {
    size_t i = get_global_id(0);
    out[i] = sin(20 * in[i]) + exp(in[i]) + pow(1 + in[i], 2.5f + in[i]);
}

kernel void angles(global float *out, global const float *in) {
    size_t i = get_global_id(0);
    float x = in[i];
    out[i] = atan2(x - 0.5f, cos(9 * x)) + tanh(4 * x - 2) + acos(x) + tan(x) + 4;
}

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void waves_double(global float *out, global const float *in) {
    size_t i = get_global_id(0);
    double x = in[i];
    out[i] = sin(20 * x) + exp(x) + log(2 + x) * sqrt(x) + pow(1 + x, 2.5 + x);
}

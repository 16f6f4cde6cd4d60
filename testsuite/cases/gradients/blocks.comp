// `--wrt` takes the members of blocks without a name, and a block of push constants. Every row reads all of `column`.
// args: --wrt matrix,column,settings --bind matrix=[1,2,3,4,5,6] --bind column=[1,2,3] --bind product=zeros:2
// args: --bind settings={"width":3,"scale":2} --bind settings_grad={"width":0,"scale":0}
// args: --bind matrix_grad=zeros:6 --bind column_grad=zeros:3 --bind product_grad=[1,10]
// launch: main_backward:1
// show: matrix_grad [2.0, 4.0, 6.0, 20.0, 40.0, 60.0]
// show: column_grad [82.0, 104.0, 126.0]
// show: settings_grad {"width": 0, "scale": 334.0}
#version 450

layout(local_size_x = 2) in;

layout(binding = 0) readonly buffer Matrix { float matrix[]; };
layout(binding = 1) readonly buffer Column { float column[]; };
layout(binding = 2) writeonly buffer Product { float product[]; };
layout(push_constant) uniform Settings { uint width; float scale; } settings;

void accumulate(inout float sum, uint row, uint i) {
    sum += matrix[row * settings.width + i] * column[i];
}

void main() {
    uint row = gl_GlobalInvocationID.x;
    float sum = 0;
    for (uint i = 0; i < settings.width; i++)
        accumulate(sum, row, i);
    product[row] = settings.scale * sum;
}

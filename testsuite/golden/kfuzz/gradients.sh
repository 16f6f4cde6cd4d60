# The derivatives of generated programs agree in both modes and with central differences, and on a device.
# RUN: kfuzz 0..16 --compare gradients
# RUN: kfuzz 4..6 --families gradients -O2 --compare vulkan | grep -v '^  '
# What is saved runs.
# RUN: kfuzz 1 --families gradients --print --save %t > /dev/null && for folder in %t/*; do sh $folder/run.sh | wc -l; done

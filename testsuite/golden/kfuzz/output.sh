# A reader that leaves early ends the run quietly, and any other failed write fails it.
# RUN: kfuzz 0..100000000 --languages nzsl --print | head -n 1
# RUN: kfuzz 0 --languages nzsl --compare levels > /dev/full
# What is saved runs, with its textures and overrides.
# RUN: kfuzz 34 --families general --print --save %t > /dev/null && for folder in %t/*; do sh $folder/run.sh | wc -l; done
# RUN: kfuzz 3 --families grid --print --save %t/grid > /dev/null && for folder in %t/grid/*; do sh $folder/run.sh | wc -l; done

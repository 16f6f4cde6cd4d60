const first = 40;

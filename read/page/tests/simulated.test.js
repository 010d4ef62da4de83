// The tests on simulated captures of tests/programs/scenarios/gram.hip. They are one process,
// so that they share one Chromium.

import "./simulated/address.js";
import "./simulated/code.js";
import "./simulated/data.js";
import "./simulated/diff.js";
import "./simulated/timeline.js";
import "./simulated/views.js";

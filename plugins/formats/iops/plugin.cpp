// Compatibility with iops-crashlab: see docs/iops-crashlab.md.
#include "plugin.hpp"

CRASHLAB_PLUGIN(crashlab::ScenarioFormatOf<crashlab::iops::ScenarioFormat>,
                crashlab::ReportFormatOf<crashlab::iops::ReportFormat>,
                crashlab::AssertionOf<crashlab::iops::Assertion>);

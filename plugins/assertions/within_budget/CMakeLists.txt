crashlab_add_plugin(within-budget within_budget.cpp)

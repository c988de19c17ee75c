# Their behaviour is known, so they test the lab and the contracts.
crashlab_add_plugin(allow-all allow_all.cpp)
crashlab_add_plugin(broken broken.cpp)
crashlab_add_plugin(deny-all deny_all.cpp)
crashlab_add_plugin(refuser refuser.cpp)

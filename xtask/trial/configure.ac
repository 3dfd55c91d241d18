AC_INIT([trial], [1])
AC_PROG_CC
AC_PROG_CXX
AC_CHECK_FUNC([printf], [], [AC_MSG_ERROR([the compiler cannot link])])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT

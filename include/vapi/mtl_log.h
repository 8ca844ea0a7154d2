/* MTL_ERRORn, MTL_DEBUGn and MTL_TRACEn take printf's arguments and write on stderr. Each
 * vanishes unless the program defines MAX_ERROR, MAX_DEBUG or MAX_TRACE as n or more. */
#ifndef H_MTL_LOG_H
#define H_MTL_LOG_H

/* Lets strict C89 accept the variadic macros. */
#if defined(__GNUC__) && __INCLUDE_LEVEL__ > 0
#pragma GCC system_header
#endif

#if defined(MAX_ERROR) || defined(MAX_DEBUG) || defined(MAX_TRACE)
#include <stdio.h>
#endif

#if defined(MAX_ERROR) && MAX_ERROR >= 1
#define MTL_ERROR1(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_ERROR1(...)
#endif
#if defined(MAX_ERROR) && MAX_ERROR >= 2
#define MTL_ERROR2(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_ERROR2(...)
#endif
#if defined(MAX_ERROR) && MAX_ERROR >= 3
#define MTL_ERROR3(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_ERROR3(...)
#endif
#if defined(MAX_ERROR) && MAX_ERROR >= 4
#define MTL_ERROR4(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_ERROR4(...)
#endif
#if defined(MAX_ERROR) && MAX_ERROR >= 5
#define MTL_ERROR5(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_ERROR5(...)
#endif
#if defined(MAX_ERROR) && MAX_ERROR >= 6
#define MTL_ERROR6(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_ERROR6(...)
#endif
#if defined(MAX_ERROR) && MAX_ERROR >= 7
#define MTL_ERROR7(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_ERROR7(...)
#endif
#if defined(MAX_ERROR) && MAX_ERROR >= 8
#define MTL_ERROR8(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_ERROR8(...)
#endif
#if defined(MAX_ERROR) && MAX_ERROR >= 9
#define MTL_ERROR9(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_ERROR9(...)
#endif

#if defined(MAX_DEBUG) && MAX_DEBUG >= 1
#define MTL_DEBUG1(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_DEBUG1(...)
#endif
#if defined(MAX_DEBUG) && MAX_DEBUG >= 2
#define MTL_DEBUG2(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_DEBUG2(...)
#endif
#if defined(MAX_DEBUG) && MAX_DEBUG >= 3
#define MTL_DEBUG3(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_DEBUG3(...)
#endif
#if defined(MAX_DEBUG) && MAX_DEBUG >= 4
#define MTL_DEBUG4(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_DEBUG4(...)
#endif
#if defined(MAX_DEBUG) && MAX_DEBUG >= 5
#define MTL_DEBUG5(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_DEBUG5(...)
#endif
#if defined(MAX_DEBUG) && MAX_DEBUG >= 6
#define MTL_DEBUG6(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_DEBUG6(...)
#endif
#if defined(MAX_DEBUG) && MAX_DEBUG >= 7
#define MTL_DEBUG7(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_DEBUG7(...)
#endif
#if defined(MAX_DEBUG) && MAX_DEBUG >= 8
#define MTL_DEBUG8(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_DEBUG8(...)
#endif
#if defined(MAX_DEBUG) && MAX_DEBUG >= 9
#define MTL_DEBUG9(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_DEBUG9(...)
#endif

#if defined(MAX_TRACE) && MAX_TRACE >= 1
#define MTL_TRACE1(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_TRACE1(...)
#endif
#if defined(MAX_TRACE) && MAX_TRACE >= 2
#define MTL_TRACE2(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_TRACE2(...)
#endif
#if defined(MAX_TRACE) && MAX_TRACE >= 3
#define MTL_TRACE3(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_TRACE3(...)
#endif
#if defined(MAX_TRACE) && MAX_TRACE >= 4
#define MTL_TRACE4(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_TRACE4(...)
#endif
#if defined(MAX_TRACE) && MAX_TRACE >= 5
#define MTL_TRACE5(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_TRACE5(...)
#endif
#if defined(MAX_TRACE) && MAX_TRACE >= 6
#define MTL_TRACE6(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_TRACE6(...)
#endif
#if defined(MAX_TRACE) && MAX_TRACE >= 7
#define MTL_TRACE7(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_TRACE7(...)
#endif
#if defined(MAX_TRACE) && MAX_TRACE >= 8
#define MTL_TRACE8(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_TRACE8(...)
#endif
#if defined(MAX_TRACE) && MAX_TRACE >= 9
#define MTL_TRACE9(...) fprintf(stderr, __VA_ARGS__)
#else
#define MTL_TRACE9(...)
#endif

#endif

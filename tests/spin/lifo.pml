/* The steps of src/base/lifo.h and pool.c, one shared access each, in every order in which threads
 * can take them. Memory is sequentially consistent here; ThreadSanitizer checks the orderings.
 * An item here stands for a batch, whose inside only its holder touches.
 *
 * Safety: no item has two owners, none is lost, the bound holds, and a get fails only if all items
 * were out at some moment during it. Lock-freedom: the threads' work is finite, so any cycle of
 * states is a loop that spins for ever, and "pan -l" finds those.
 *
 * -DNO_TAG and -DSWAP_NEVER_SUCCEEDS plant the two faults that the check must catch. */

#define N_ITEMS 3
#define NONE 0

byte top_place, top_tag; /* one word */
byte below[N_ITEMS + 1];
byte n_grown;

/* Only the checks read these. */
bool owned[N_ITEMS + 1];
byte n_out;
bool saw_all_out[3];

#ifdef NO_TAG
#define NEXT_TAG(tag) (tag)
#else
#define NEXT_TAG(tag) (tag + 1)
#endif

#ifdef SWAP_NEVER_SUCCEEDS
#define TOP_IS(place, tag) false
#else
#define TOP_IS(place, tag) (top_place == place && top_tag == tag)
#endif

inline take(item) {
    assert(!owned[item]);
    owned[item] = true;
    n_out++;
    if
    :: n_out == N_ITEMS -> saw_all_out[0] = true; saw_all_out[1] = true; saw_all_out[2] = true
    :: else
    fi
}

inline pop(item) {
    do
    :: atomic { item = top_place; tag = top_tag };
       if
       :: item == NONE -> break
       :: else -> link = below[item]
       fi;
       atomic {
           if
           :: TOP_IS(item, tag) -> top_place = link; top_tag = NEXT_TAG(tag); take(item); break
           :: else
           fi
       }
    od;
    link = 0; tag = 0
}

inline grow(item) {
    do
    :: link = n_grown;
       atomic {
           if
           :: link == N_ITEMS -> break
           :: link < N_ITEMS && n_grown == link -> n_grown++; item = n_grown; take(item); break
           :: else
           fi
       }
    od;
    link = 0
}

inline get(item) {
    saw_all_out[_pid] = (n_out == N_ITEMS);
    pop(item);
    if
    :: item == NONE -> grow(item)
    :: else
    fi;
    if
    :: item == NONE -> pop(item)
    :: else
    fi;
    assert(item != NONE || saw_all_out[_pid])
}

inline put(item) {
    do
    :: item == NONE -> break
    :: else ->
       atomic { link = top_place; tag = top_tag };
       below[item] = link;
       atomic {
           if
           :: TOP_IS(link, tag) -> top_place = item; owned[item] = false; n_out--; item = NONE
           :: else
           fi;
           link = 0; tag = 0
       }
    od
}

active [N_THREADS] proctype worker() {
    byte first, second, link, tag, round;
    do
    :: round < N_ROUNDS -> get(first); get(second); put(first); put(second); round++
    :: else -> break
    od
}

/* Once the workers are done, the list holds every item that the pool has grown to. */
active proctype audit() {
    byte place, length;
    timeout;
    atomic {
        place = top_place;
        do
        :: place != NONE && length <= N_ITEMS -> place = below[place]; length++
        :: else -> break
        od;
        assert(length == n_grown && n_grown <= N_ITEMS)
    }
}

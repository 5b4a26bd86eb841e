#include "stacks/calltree.h"

CallNode *call_node_new(const char *label)
{
    CallNode *node = g_new0(CallNode, 1);
    node->label = g_strdup(label);
    node->threads = g_ptr_array_new();
    node->children = g_ptr_array_new_with_free_func((GDestroyNotify)call_node_free);
    node->child_by_label = g_hash_table_new(g_str_hash, g_str_equal);
    return node;
}

void call_node_free(CallNode *node)
{
    g_hash_table_unref(node->child_by_label);
    g_ptr_array_unref(node->children);
    g_ptr_array_unref(node->threads);
    g_free(node->label);
    g_free(node);
}

CallNode *call_node_enter(CallNode *node, const char *label, const ThreadReport *thread,
                          unsigned count)
{
    CallNode *child = g_hash_table_lookup(node->child_by_label, label);
    if (!child) {
        child = call_node_new(label);
        g_ptr_array_add(node->children, child);
        g_hash_table_insert(node->child_by_label, child->label, child);
    }
    child->count += count;
    if (!child->threads->len || child->threads->pdata[child->threads->len - 1] != thread)
        g_ptr_array_add(child->threads, (void *)thread);
    return child;
}

CallNode *call_tree_of_samples(const GPtrArray *threads)
{
    CallNode *root = call_node_new("");
    for (unsigned t = 0; t < threads->len; t++) {
        const ThreadReport *thread = threads->pdata[t];
        for (unsigned s = 0; s < thread->stacks->len; s++) {
            const Stack *stack = thread_stack(thread, s);
            CallNode *node = root;
            root->count += stack->count;
            for (size_t i = stack->frames->len; i-- > 0;)
                node = call_node_enter(node, stack_frame(stack, i)->function, thread, stack->count);
        }
    }
    return root;
}

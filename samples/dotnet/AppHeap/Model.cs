using System;
using System.Collections.Generic;
using System.Linq.Expressions;
using System.Xml.Linq;

namespace App;

internal sealed record User(string Name, User? Manager, HashSet<string> Roles);

/// <summary>Each holds the one before it, so a document's history is a chain.</summary>
internal sealed record Revision(Revision? Previous, User Author, string Comment, object Stamp);

internal sealed record AuditEntry(User User, Document Document, Uri? Source);

internal sealed class Document(User owner, XElement body)
{
    public readonly User Owner = owner;
    public readonly XElement Body = body;
    public readonly List<Document> Links = new();
    public Revision? Latest;
}

internal sealed class Session(User user, Entity entity, Expression filter, byte[]? buffer)
{
    public readonly User User = user;
    public readonly Entity Entity = entity;
    public readonly Expression Filter = filter;
    public readonly byte[]? Buffer = buffer;
    public readonly Dictionary<string, object> Items = new();
    public Func<bool>? IsCurrent;

    public void OnChanged(object? sender, EventArgs arguments) => Items.Clear();
}

internal sealed class Topic
{
    public event EventHandler? Changed;

    public void Publish() => Changed?.Invoke(this, EventArgs.Empty);
}

internal abstract class Entity
{
    public abstract Entity Create(Entity? parent, string label);
}

/// <summary>Stands for a generated data model: each pair of arguments makes four types.</summary>
internal sealed class Entity<TKey, TValue> : Entity
{
    public Entity? Parent;
    public readonly List<Column> Columns = new();

    public override Entity Create(Entity? parent, string label) =>
        new Entity<TKey, TValue> { Parent = parent, Columns = { new Column(label), new Column(label) } };

    internal sealed record Column(string Label);
}
